#include "models/features.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "models/transform.hpp"

namespace nnkl {
namespace {

constexpr Int kSteps = 2 * kMaxQuantiles, kWaves = kMaxOrders + 1;
constexpr Int kSearches = 8;
static_assert(kTileRows % kSearches == 0);

// The normal quantiles of i / kSteps, by Newton's method from one to the next.
const std::vector<double> kNormalQuantiles = [] {
  std::vector<double> table(kSteps + 1);
  double score = 0;
  for (Int i = kSteps / 2 - 1; i >= 0; --i) {
    const double share = static_cast<double>(std::max<Int>(i, 1)) / kSteps;
    for (double step = 1; std::abs(step) > 1e-3; score -= step) {
      const double density = std::exp(-score * score / 2) / std::sqrt(2 * std::numbers::pi);
      step = (std::erfc(-score / std::numbers::sqrt2) / 2 - share) / density;
    }
    table[i] = score, table[kSteps - i] = -score;
  }
  return table;
}();

std::vector<double> score_grid(Int levels) {
  std::vector<double> grid(levels);
  const double step = static_cast<double>(kSteps) / static_cast<double>(levels);
  for (Int level = 0; level < levels; ++level) {
    const double place = (level + 0.5) * step, *below = &kNormalQuantiles[static_cast<Int>(place)];
    grid[level] = below[0] + (below[1] - below[0]) * (place - static_cast<Int>(place));
  }
  return grid;
}

// The normal score and cosines of it, which resolve the tails as finely as the middle, are made
// orthonormal by Gram and Schmidt's method. Row i holds the coefficients of curve i.
const std::array<float, kMaxOrders * kWaves> kCurves = [] {
  const std::vector<double> scores = score_grid(1024);
  const Int count = std::ssize(scores);
  std::vector<std::vector<double>> waves(kWaves, std::vector<double>(count + kWaves));
  const auto mean_product = [&](Int a, Int b) {
    return std::inner_product(&waves[a][0], &waves[a][count], &waves[b][0], 0.0) / count;
  };
  std::array<float, kMaxOrders * kWaves> curves{};
  for (Int k = 0; k < kWaves; ++k) {
    std::vector<double>& wave = waves[k];  // its values, and then its coefficients
    for (Int i = 0; i < count; ++i) {
      const double angle = (std::clamp(scores[i], -3.0, 3.0) + 3) * std::numbers::pi / 6;
      wave[i] = k == 1 ? scores[i] : std::cos(k * angle);
    }
    wave[count + k] = 1;
    for (Int earlier = 0; earlier < k; ++earlier) {
      const double overlap = mean_product(k, earlier);
      for (Int i = 0; i < count + kWaves; ++i) wave[i] -= overlap * waves[earlier][i];
    }
    const double norm = std::sqrt(mean_product(k, k));
    for (double& value : wave) value /= norm;
    if (k > 0) std::copy_n(&wave[count], kWaves, &curves[(k - 1) * kWaves]);
  }
  return curves;
}();

// Lower bounds of kSearches values. The binary searches take each step together, so none waits for
// memory or a branch.
void find_places(const double* knots, Int levels, const double* values, Int* places) {
  const double* found[kSearches];
  std::ranges::fill(found, knots);
  for (Int left = levels; left > 1; left -= left / 2) {
    const Int half = left / 2;
    for (Int i = 0; i < kSearches; ++i) found[i] += half & -Int{found[i][half - 1] < values[i]};
  }
  for (Int i = 0; i < kSearches; ++i) places[i] = found[i] - knots;
}

}  // namespace

Basis Features::basis() const {
  const Int products = std::ssize(pairs) / 2;
  return {dim, orders, products, kCurves.data(), pairs.data()};
}

std::vector<Family> Features::families() const {
  const Int products = std::ssize(pairs) / 2, all_products = dim * (dim - 1) / 2;
  const auto whole = [](Int size, double variance) {
    return Family{size, variance, static_cast<double>(size)};
  };
  return {
      whole(dim, 0.1),
      whole(orders > 1 ? dim : 0, 0.03),
      whole(dim * std::max<Int>(orders - 2, 0), 0.01),
      // Screened products are no fair sample of all, so they count only one by one.
      {products, products == all_products ? 0.01 : 0, static_cast<double>(all_products)},
  };
}

void normal_scores(Rows quantiles, Rows rows, int threads, float* out) {
  const Int tiles = ceil_div(rows.count, kTileRows), levels = quantiles.dim;
  const std::vector<double> grid = score_grid(levels);
  parallel_for(tiles, threads, [&](Int item) {
    const Part part(item, tiles, rows.count);
    double values[kTileRows] = {};
    Int places[kTileRows];
    for (Int j = 0; j < rows.dim; ++j) {
      const double* knots = quantiles[j];
      for (Int i = 0; i < part.size; ++i) {
        values[i] = std::min(std::max(rows[part.first + i][j], knots[0]), knots[levels - 1]);
      }
      for (Int i = 0; i < part.size; i += kSearches)
        find_places(knots, levels, values + i, places + i);
      for (Int i = 0; i < part.size; ++i) {
        const Int at = places[i];
        double score = grid[at];
        if (at > 0) {
          score -= (score - grid[at - 1]) * ((knots[at] - values[i]) / (knots[at] - knots[at - 1]));
        }
        out[(part.first + i) * rows.dim + j] = static_cast<float>(score);
      }
    }
  });
}

}  // namespace nnkl
