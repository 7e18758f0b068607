#include "models/residuals.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "models/near_kernel.hpp"
#include "models/near_rows.hpp"
#include "models/tiles.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

constexpr double kRidge = 2;  // keeps a few surprising rows from passing for structure
constexpr Int kMostColumns = 32, kLevels = 10, kLanes = 8;
constexpr Int kSearchedRows = 8000;  // or an eighth of all, if that is more
// Where nothing is missed, each sign passes its limit about once in a hundred times or less.
constexpr double kAgreementLimit = 2, kChiSquareMargin = 3;

struct ResidualSums {
  double residual = 0, variance = 0;

  ResidualSums operator+(ResidualSums other) const {
    return {residual + other.residual, variance + other.variance};
  }
  ResidualSums operator-(ResidualSums other) const {
    return {residual - other.residual, variance - other.variance};
  }
  double chi_square() const { return residual * residual / (variance + kRidge); }
};

std::vector<ResidualSums> residual_terms(const FittedLogits& fit) {
  const Int count = fit.scores.count;
  std::vector<double> odds(round_up(count, kDoubles));
  std::copy_n(fit.logits, count, odds.begin());
  dense().exp(odds.data(), std::ssize(odds));
  std::vector<ResidualSums> terms(count);
  for (Int row = 0; row < count; ++row) {
    const double p = odds[row] / (1 + odds[row]), weight = fit.weights[row];
    terms[row] = {weight * (fit.labels[row] - p), weight * weight * p * (1 - p)};
  }
  return terms;
}

Int searched_count(Int count) { return std::min(count, std::max(kSearchedRows, count / 8)); }

// In the form that `residual_agreement` takes.
std::vector<Int> find_neighbours(Scores scores, std::span<const Int> searched, int threads) {
  static_assert(kNearKept >= kNeighbours + 2, "a query finds itself, and a spare row");
  const Int count = std::ssize(searched), k = std::min(kNeighbours, count - 1);
  // The search is most of the cost. From few rows only gross structure could be learned, and few
  // queries show that.
  const Int queries = std::min(
      {std::max<Int>(count * count / 2000, 50), static_cast<Int>(30 * std::sqrt(count)), count});
  std::vector<float> values;
  values.reserve(count * scores.dim);
  for (const Int row : searched) values.insert(values.end(), scores[row], scores[row + 1]);
  const std::vector<Neighbour> nearest =
      nearest_rows({values.data(), count, scores.dim}, queries, k, threads);
  std::vector<Int> neighbours(queries * (kNeighbours + 1), kNoRow);
  for (Int at = 0; at < queries; ++at) {
    Int* rows = &neighbours[at * (kNeighbours + 1)];
    rows[0] = searched[query_row(at, queries, count)];
    for (Int order = 0; order < k; ++order) {
      const auto [squared, row] = nearest[at * k + order];
      if (squared > 0) rows[order + 1] = searched[row];  // or else it is the same record
    }
  }
  return neighbours;
}

double agreement(const std::vector<ResidualSums>& terms, std::span<const Int> neighbours) {
  double weights[kNeighbours];
  for (Int order = 0; order < kNeighbours; ++order) weights[order] = 1 / std::sqrt(order + 1.0);
  const Int queries = std::ssize(neighbours) / (kNeighbours + 1);
  double total = 0, variance = 0;
  for (Int at = 0; at < queries; ++at) {
    const Int* rows = &neighbours[at * (kNeighbours + 1)];
    ResidualSums near;
    for (Int order = 0; order < kNeighbours; ++order) {
      if (rows[order + 1] == kNoRow) continue;
      near.residual += weights[order] * terms[rows[order + 1]].residual;
      near.variance += weights[order] * weights[order] * terms[rows[order + 1]].variance;
    }
    total += terms[rows[0]].residual * near.residual;
    variance += terms[rows[0]].variance * near.variance;
  }
  // Most pairs of queries that are neighbours are counted from both ends.
  const double share = double(queries) / double(searched_count(std::ssize(terms)));
  return total / std::sqrt(variance * (1 + 0.6 * share) + 1);
}

// Each column's bins, one column after another.
std::vector<std::uint8_t> bin_columns(Scores scores, int threads) {
  std::vector<std::uint8_t> bins(scores.count * scores.dim);
  parallel_for(scores.dim, threads, [&, scores](Int column) {
    std::uint8_t* own = &bins[column * scores.count];
    for (Int row = 0; row < scores.count; ++row) {
      const float place = 2.5f * scores[row][column] + kLevels / 2;
      own[row] = static_cast<std::uint8_t>(std::min(std::max(place, 0.0f), kLevels - 1.0f));
    }
  });
  return bins;
}

double best_quadrants(const std::uint8_t* down, const std::uint8_t* across,
                      const std::vector<ResidualSums>& terms) {
  constexpr Int kLast = kLevels - 1;
  ResidualSums table[kLevels][kLevels];  // becomes the sums over all bins up to these
  for (Int row = 0; row < std::ssize(terms); ++row) {
    ResidualSums& cell = table[down[row]][across[row]];
    cell = cell + terms[row];
  }
  for (Int a = 0; a < kLevels; ++a) {
    ResidualSums running;
    for (Int b = 0; b < kLevels; ++b) {
      running = running + table[a][b];
      table[a][b] = a ? running + table[a - 1][b] : running;
    }
  }
  double best = 0;
  for (Int a = 0; a < kLast; ++a) {
    for (Int b = 0; b < kLast; ++b) {
      const ResidualSums low = table[a][b], right = table[a][kLast] - low,
                         below = table[kLast][b] - low;
      const ResidualSums high = table[kLast][kLast] - table[a][kLast] - below;
      best = std::max(
          best, low.chi_square() + right.chi_square() + below.chi_square() + high.chi_square());
    }
  }
  return best;
}

// All columns, or else those along which the labels differ most.
std::vector<Int> telling_columns(const FittedLogits& fit, const std::vector<std::uint8_t>& bins) {
  const auto [data, count, dim] = fit.scores;
  std::vector<Int> columns(dim);
  std::iota(columns.begin(), columns.end(), 0);
  if (dim <= kMostColumns) return columns;
  const double share = std::accumulate(fit.labels, fit.labels + count, 0.0) / double(count);
  std::vector<ResidualSums> terms(count);
  for (Int row = 0; row < count; ++row) terms[row] = {fit.labels[row] - share, share * (1 - share)};
  std::vector<double> strength(dim);
  for (const Int at : columns) {
    strength[at] = best_quadrants(&bins[at * count], &bins[at * count], terms);
  }
  std::ranges::stable_sort(columns, std::greater{}, [&](Int at) { return strength[at]; });
  columns.resize(kMostColumns);
  return columns;
}

void find_product(Scores scores, const std::vector<ResidualSums>& terms, std::span<const Int> rows,
                  const std::vector<Int>& columns, int threads, ResidualSigns& signs) {
  const Int dim = std::ssize(columns), count = round_up(std::ssize(rows), kLanes);
  // Signs, so that all products have the same variance.
  std::vector<float> sides(dim * count), residuals(count);
  double variance = kRidge;
  for (Int at = 0; at < std::ssize(rows); ++at) {
    residuals[at] = static_cast<float>(terms[rows[at]].residual);
    variance += terms[rows[at]].variance;
    for (Int i = 0; i < dim; ++i) {
      sides[i * count + at] = std::copysign(1.0f, scores[rows[at]][columns[i]]);
    }
  }
  std::vector<ResidualSigns> best(dim);
  parallel_for<std::vector<float>>(dim, threads, [&](Int a, std::vector<float>& pair) {
    pair.resize(count);
    for (Int b = a + 1; b + 1 < dim; ++b) {
      for (Int at = 0; at < count; ++at) {
        pair[at] = residuals[at] * sides[a * count + at] * sides[b * count + at];
      }
      for (Int c = b + 1; c < dim; ++c) {
        float lanes[kLanes] = {};
        for (Int at = 0; at < count; at += kLanes) {
          for (Int i = 0; i < kLanes; ++i) lanes[i] += pair[at + i] * sides[c * count + at + i];
        }
        const double sum = std::accumulate(lanes, lanes + kLanes, 0.0);
        if (sum * sum > best[a].product) {
          best[a].product = sum * sum, best[a].columns = {columns[a], columns[b], columns[c]};
        }
      }
    }
  });
  const auto found = std::ranges::max_element(best, {}, &ResidualSigns::product);
  signs.product = found->product / variance, signs.columns = found->columns;
}

}  // namespace

double residual_agreement(const FittedLogits& fit, std::span<const Int> neighbours) {
  return agreement(residual_terms(fit), neighbours);
}

ResidualSigns check_residuals(const FittedLogits& fit, int threads) {
  const Int count = fit.scores.count;
  threads = useful_threads(count * fit.scores.dim, threads);
  const Int size = searched_count(count);
  std::vector<Int> searched(size);
  for (Int at = 0; at < size; ++at) searched[at] = at * count / size;
  ResidualSigns signs;
  signs.neighbours = find_neighbours(fit.scores, searched, threads);
  const std::vector<ResidualSums> terms = residual_terms(fit);
  signs.agreement = agreement(terms, signs.neighbours);
  const std::vector<std::uint8_t> bins = bin_columns(fit.scores, threads);
  const std::vector<Int> columns = telling_columns(fit, bins);
  const Int dim = std::ssize(columns);
  std::vector<double> best(dim * dim);
  parallel_for(dim * dim, threads, [&](Int pair) {
    const Int a = pair / dim, b = pair % dim;
    if (a < b || dim == 1) {
      best[pair] = best_quadrants(&bins[columns[a] * count], &bins[columns[b] * count], terms);
    }
  });
  signs.quadrants = std::ranges::max(best);
  find_product(fit.scores, terms, searched, columns, threads, signs);
  // The largest of many chi-squares is about twice the log of their number.
  if (signs.product <= 2 * std::log(dim * dim * dim) + kChiSquareMargin) signs.columns.clear();
  signs.has_failed =
      signs.agreement > kAgreementLimit || !signs.columns.empty() ||
      signs.quadrants > 2 * std::log(kLevels * dim * kLevels * dim) + kChiSquareMargin;
  return signs;
}

}  // namespace nnkl
