#include "models/regions.hpp"

#include <cmath>
#include <limits>

namespace nnkl {
namespace {

constexpr int kSteps = 6;
constexpr double kRidge = 1e-3;  // on the components' variances, in whitened units

// One tile during the E step.
struct Responsibilities {
  Scratch<double> lifted, monomials, shares, spare;
  Int length = 0;
};

// The sum of what add(tile, sums) adds for each tile of rows, given their shares in the regions.
template <class Add>
std::vector<double> sum_over_shares(const Regions& regions, WeightedRows rows, Int size,
                                    int threads, const Add& add) {
  const Int dim = rows.rows.dim, terms = monomial_count(dim), components = regions.components;
  const Int tiles = ceil_div(rows.rows.count, kTileRows);
  return sum_in_order<Responsibilities>(
      tiles, size, threads, [&](Int item, double* sums, Responsibilities& tile) {
        const Part part(item, tiles, rows.rows.count);
        const Int length = tile.length = lift(rows.rows, part, tile.lifted);
        double* monomials = tile.monomials.take(terms * length);
        double* shares = tile.shares.take(kFolds * components * length);
        dense().monomials(tile.lifted.data(), dim + 1, length, monomials);
        if (components > 1) {
          const double* coefficients = regions.coefficients.data();
          dense().multiply(coefficients, kFolds * components, terms, monomials, length, shares);
        }
        double* training = components > 1 ? tile.spare.take(kFolds * length) : shares;
        for (Int fold = 0; fold < kFolds; ++fold) {
          double* own = std::copy_n(rows.weights + part.first, part.size, training + fold * length);
          std::fill_n(own, length - part.size, 0);
        }
        for (Int i = 0; i < part.size; ++i) training[rows.folds[part.first + i] * length + i] = 0;
        for (Int fold = 0; components > 1 && fold < kFolds; ++fold) {
          dense().softmax(shares + fold * components * length, components, length,
                          training + fold * length);
        }
        add(tile, sums);
      });
}

// The M step. With u = (1, row), u' E[u u']^-1 u is one plus the squared Mahalanobis distance.
Regions fit_regions(const std::vector<double>& sums, Int components, Int dim) {
  const Int terms = monomial_count(dim);
  Regions regions{components, std::vector<double>(sums.size())};
  InverseFactor factor(dim + 1);
  for (Int region = 0; region < kFolds * components; ++region) {
    const double* own = &sums[region * terms];
    const double count = own[0] + 1e-6, share = 1 / count, ridge = kRidge + 0.5 / (count + 1);
    for (Int i = 0; i <= dim; ++i) {
      for (Int j = 0; j <= i; ++j) factor.entry(j, i) = own[monomial(i, j)] * share;
      factor.entry(i, i) += ridge;
    }
    factor.entry(0, 0) = 1;
    factor.compute(kRidge);
    double* coefficients = &regions.coefficients[region * terms];
    for (Int i = 0; i <= dim; ++i) {
      for (Int j = 0; j <= i; ++j) {
        double precision = 0;
        for (Int k = i; k <= dim; ++k) precision += factor[k][i] * factor[k][j];
        coefficients[monomial(i, j)] = i == j ? -precision / 2 : -precision;
      }
    }
    coefficients[0] += std::log(count) + factor.log_determinant();
  }
  return regions;
}

struct ColumnCut {
  Int column;
  double at;
};

// `sums` are those of 1 and then of the first four powers, each for all columns.
ColumnCut best_split(const double* sums, Int dim) {
  ColumnCut best{0, 0};
  double lowest = std::numeric_limits<double>::infinity();
  for (Int j = 0; j < dim; ++j) {
    const auto raw = [&](Int power) { return sums[1 + (power - 1) * dim + j] / (sums[0] + 1e-9); };
    const double m1 = raw(1), m2 = raw(2), m3 = raw(3), square = m1 * m1;
    const double variance = std::max(m2 - square, 1e-6), third = m3 - 3 * m1 * m2 + 2 * square * m1;
    const double fourth = raw(4) - 4 * m1 * m3 + 6 * square * m2 - 3 * square * square;
    // Kurtosis less squared skewness is 3 for a normal law, and falls to 1 for two points.
    const double score = (fourth - third * third / variance) / (variance * variance);
    if (score < lowest) best = {j, m1}, lowest = score;
  }
  return best;
}

std::vector<ColumnCut> find_splits(const Regions& regions, WeightedRows rows, int threads) {
  const Int dim = rows.rows.dim, all = kFolds * regions.components, size = 4 * dim + 1;
  const auto add_powers = [&](Responsibilities& tile, double* sums) {
    const Int block = dim * tile.length;
    double* powers = tile.spare.take(size * tile.length);
    double* higher = std::copy_n(tile.lifted.data(), tile.length + block, powers);
    const double* values = tile.lifted.data() + tile.length;
    for (Int power = 2; power <= 4; ++power, higher += block) {
      for (Int i = 0; i < block; ++i) higher[i] = higher[i - block] * values[i];
    }
    dense().dots(tile.shares.data(), all, powers, size, tile.length, sums);
  };
  const std::vector<double> sums = sum_over_shares(regions, rows, all * size, threads, add_powers);
  std::vector<ColumnCut> splits(all);
  for (Int region = 0; region < all; ++region)
    splits[region] = best_split(&sums[region * size], dim);
  return splits;
}

}  // namespace

Regions split_regions(const Regions& regions, WeightedRows rows, int threads) {
  const Int dim = rows.rows.dim, terms = monomial_count(dim), all = kFolds * regions.components;
  const std::vector<ColumnCut> splits = find_splits(regions, rows, threads);
  const auto add_halves = [&](Responsibilities& tile, double* sums) {
    const Int length = tile.length;
    double* halves = tile.spare.take(2 * all * length);
    for (Int region = 0; region < all; ++region) {
      const auto [column, at] = splits[region];
      const double* values = tile.lifted.data() + (column + 1) * length;
      const double* shares = tile.shares.data() + region * length;
      double *upper = halves + 2 * region * length, *lower = upper + length;
      for (Int i = 0; i < length; ++i) {
        const double share = shares[i], above = values[i] > at ? share : 0;
        upper[i] = above, lower[i] = share - above;
      }
    }
    dense().dots(halves, 2 * all, tile.monomials.data(), terms, length, sums);
  };
  const Int components = 2 * regions.components;
  Regions halved = fit_regions(sum_over_shares(regions, rows, 2 * all * terms, threads, add_halves),
                               components, dim);
  for (int step = 1; step < kSteps; ++step) {
    halved = fit_regions(region_sums(halved, rows, threads), components, dim);
  }
  return halved;
}

std::vector<double> region_sums(const Regions& regions, WeightedRows rows, int threads) {
  const Int terms = monomial_count(rows.rows.dim), all = kFolds * regions.components;
  return sum_over_shares(
      regions, rows, all * terms, threads, [&](Responsibilities& tile, double* sums) {
        dense().dots(tile.shares.data(), all, tile.monomials.data(), terms, tile.length, sums);
      });
}

}  // namespace nnkl
