#include "models/whitening.hpp"

#include <cmath>
#include <stdexcept>

#include "metric/eigensolver.hpp"

namespace nnkl {
namespace {

// Eigenvalues of a correlation matrix: one pass resolves the first, and two the second.
constexpr double kResolved = 1e-10, kThinnest = 1e-20;

constexpr Int kMaxTestedColumns = 12;  // beyond, the test has little power and costs much
constexpr double kDeviations = 3, kJarqueBera = 11;

std::vector<double> average_covariance(const Stacked& stacked, int threads) {
  const Int dim = stacked.all.rows.dim;
  std::vector<double> covariance(dim * dim);
  for (WeightedRows sample : stacked.samples()) {
    sample.folds = nullptr;
    const std::vector<double> moments = lifted_moments(sample, sample.mean().data(), threads);
    const double share = 1 / (moments[0] * static_cast<double>(stacked.sizes.size()));
    for (Int i = 0; i < dim; ++i) {
      for (Int j = 0; j <= i; ++j) {
        covariance[i * dim + j] += share * moments[(i + 1) * (dim + 1) + j + 1];
        covariance[j * dim + i] = covariance[i * dim + j];
      }
    }
  }
  return covariance;
}

// Rows times a dim x dim matrix.
std::vector<double> times(Rows rows, const std::vector<double>& matrix) {
  std::vector<double> product(rows.count * rows.dim);
  for (Int i = 0; i < rows.count; ++i) {
    if (i % 64 == 63) check_interrupt();
    for (Int k = 0; k < rows.dim; ++k) {
      const double factor = rows[i][k];
      for (Int j = 0; j < rows.dim; ++j)
        product[i * rows.dim + j] += factor * matrix[k * rows.dim + j];
    }
  }
  return product;
}

// The symmetric inverse square root, with eigenvalues raised to `least`. Says whether any was.
bool inverse_root(std::vector<double> matrix, Int dim, double least, Whitening& root) {
  for (Int i = 0; i < dim; ++i) matrix[i * dim + i] += kThinnest;
  std::vector<double> values(dim), axes(dim * dim);
  if (!solve_eigenproblem(dim, matrix.data(), values.data(), axes.data())) {
    throw std::domain_error("the rows' covariance is not finite");
  }
  root.log_determinant = 0;
  for (Int k = 0; k < dim; ++k) {
    const double spread = std::sqrt(std::max(values[k], least));
    root.log_determinant -= std::log(spread);
    for (Int i = 0; i < dim; ++i) matrix[i * dim + k] = axes[k * dim + i] / spread;
  }
  root.matrix = times({matrix.data(), dim, dim}, axes);
  return values[0] < least;
}

// The weighted mean of m m', where m holds the monomials up to degree two of matrix (1, row).
std::vector<double> fourth_moments(WeightedRows sample, const std::vector<double>& matrix) {
  struct MonomialWorkspace {
    Scratch<double> tile, white, monomials;
  };
  const Int size = sample.rows.dim + 1, terms = size * (size + 1) / 2;
  const Int tiles = ceil_div(sample.rows.count, kTileRows);
  const double total = sample.total();
  return sum_in_order<MonomialWorkspace>(
      tiles, terms * terms, 1, [&](Int item, double* sums, MonomialWorkspace& own) {
        const Part part(item, tiles, sample.rows.count);
        const Int length = lift(sample.rows, part, own.tile);
        double *tile = own.tile.data(), *white = own.white.take(size * length);
        double* monomials = own.monomials.take(terms * length);
        dense().multiply(matrix.data(), size, size, tile, length, white);
        const double* weights = sample.weights + part.first;
        for (Int i = 0; i < part.size; ++i) tile[i] = std::sqrt(std::sqrt(weights[i] / total));
        for (Int j = 0; j < size; ++j) {
          for (Int i = 0; i < length; ++i) white[j * length + i] *= tile[i];
        }
        dense().monomials(white, size, length, monomials);
        dense().dots(monomials, terms, monomials, terms, length, sums);
      });
}

// The largest of the columns' Jarque-Bera statistics, for one row's worth of data.
double worst_column(WeightedRows sample, const std::vector<double>& mean) {
  const double total = sample.total();
  double worst = 0;
  for (Int j = 0; j < sample.rows.dim; ++j) {
    double second = 0, third = 0, fourth = 0;
    for (Int i = 0; i < sample.rows.count; ++i) {
      const double away = sample.rows[i][j] - mean[j], square = sample.weights[i] * away * away;
      second += square, third += square * away, fourth += square * away * away;
    }
    const double kurtosis = total * fourth / second / second - 3;
    const double squared_skew = total * (third / second) * (third / second) / second;
    worst = std::max(worst, squared_skew / 6 + kurtosis * kurtosis / 24);
  }
  return worst;
}

}  // namespace

Whitening fit_whitening(const Stacked& stacked, int threads) {
  const Int dim = stacked.all.rows.dim;
  std::vector<double> matrix = average_covariance(stacked, threads), scales(dim);
  for (Int i = 0; i < dim; ++i) scales[i] = std::sqrt(std::max(matrix[i * dim + i], kThinnest));
  // Few rows cannot tell a thin direction from chance: shrink towards uncorrelated columns.
  const double enough = 4 * static_cast<double>(dim + std::ssize(stacked.sizes));
  const double kept = std::min(stacked.all.total() / enough, 1.0);
  for (Int i = 0; i < dim; ++i) {
    for (Int j = 0; j < dim; ++j) matrix[i * dim + j] *= kept / scales[i] / scales[j];
    matrix[i * dim + i] += 1 - kept;
  }
  Whitening whitening;
  const bool is_thin = inverse_root(matrix, dim, kResolved, whitening);
  for (Int i = 0; i < dim; ++i) {
    for (Int j = 0; j < dim; ++j) whitening.matrix[i * dim + j] /= scales[i];
    whitening.log_determinant -= std::log(scales[i]);
  }
  if (!is_thin) return whitening;
  // A covariance has lost the digits of nearly collinear columns, but the rows still have them.
  const std::vector<double> white = times(stacked.all.rows, whitening.matrix);
  Stacked again = stacked;
  again.all.rows.data = white.data();
  Whitening rest;
  inverse_root(average_covariance(again, threads), dim, kThinnest / kResolved, rest);
  return {times({whitening.matrix.data(), dim, dim}, rest.matrix),
          whitening.log_determinant + rest.log_determinant};
}

bool looks_normal(WeightedRows sample) {
  const Int dim = sample.rows.dim, size = dim + 1, terms = size * (size + 1) / 2;
  const double count = sample.total(), d = static_cast<double>(dim);
  if (dim > kMaxTestedColumns || count <= 4 * d) return false;
  const std::vector<double> mean = sample.mean();
  if (count * worst_column(sample, mean) > kJarqueBera) return false;

  sample.folds = nullptr;
  const std::vector<double> moments = lifted_moments(sample, mean.data(), 1);
  InverseFactor factor(dim);
  for (Int i = 0; i < dim; ++i) {
    for (Int j = i; j < dim; ++j) factor.entry(i, j) = moments[(j + 1) * size + i + 1] / count;
  }
  factor.compute(1e-30);
  std::vector<double> matrix(size * size);
  matrix[0] = 1;
  for (Int i = 0; i < dim; ++i) {
    if (!(factor[i][i] < 1e6)) return false;  // collinear columns
    for (Int j = 0; j <= i; ++j) {
      matrix[(i + 1) * size + j + 1] = factor[i][j];
      matrix[(i + 1) * size] -= factor[i][j] * mean[j];
    }
  }
  const std::vector<double> sums = fourth_moments(sample, matrix);
  const auto term = [](Int i, Int j) { return i * (i + 1) / 2 + j; };
  const auto moment = [&](Int a, Int b) { return sums[std::max(a, b) * terms + std::min(a, b)]; };
  double chi_square = 0;
  for (Int i = 1; i <= dim; ++i) {
    for (Int j = 1; j <= i; ++j) {
      const double orderings = i == j ? 1 : 2;
      for (Int k = 1; k <= dim; ++k) {
        const double third = moment(term(i, j), term(k, 0));
        chi_square += orderings * third * third / 6;
        for (Int l = 1; l <= k; ++l) {
          const int normal = (i == j && k == l) + (i == k && j == l) + (i == l && j == k);
          const double fourth = moment(term(i, j), term(k, l)) - normal;
          chi_square += orderings * (k == l ? 1 : 2) * fourth * fourth / 24;
        }
      }
    }
  }
  const double freedom = d * (d + 1) * (d + 2) / 6 * (1 + (d + 3) / 4);
  return count * chi_square < freedom + kDeviations * std::sqrt(2 * freedom);
}

}  // namespace nnkl
