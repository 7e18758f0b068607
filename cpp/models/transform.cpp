#include "models/transform.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "models/tiles.hpp"

namespace nnkl {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kWildSpans = 3;    // beyond a column's middle 99%, in units of their span
constexpr Int kQuantiles = 64;      // per sample and column, on which the curves are compared
constexpr double kFarthest = 1e50;  // beyond it, squares of squares would overflow

double pull_in(const ColumnMap& map, double value, double* log_slope) {
  const double edge = std::clamp(value, map.low, map.high);
  const double once = std::log1p(std::min(std::abs(value - edge) / map.unit, 1e300));
  if (log_slope) *log_slope -= once + std::log1p(once);
  return edge + std::copysign(map.unit * std::log1p(once), value - edge);
}

// In place. Adds to the log slopes unless they are null, all but the constant -log(spread).
void scale(const ColumnMap& map, double* values, Int count, double* log_slopes) {
  const double low = map.low, high = map.high, centre = map.centre, spread = map.spread;
  double outside = 0;
#pragma omp simd reduction(+ : outside)
  for (Int i = 0; i < count; ++i)
    outside += (values[i] >= low ? 0.0 : 1.0) + (values[i] <= high ? 0.0 : 1.0);
  for (Int i = 0; outside && i < count; ++i) {
    if (values[i] >= low && values[i] <= high) continue;
    values[i] = pull_in(map, values[i], log_slopes ? log_slopes + i : nullptr);
  }
  for (Int i = 0; i < count; ++i) {
    values[i] = std::min(std::max((values[i] - centre) / spread, -kFarthest), kFarthest);
  }
}

// Writes the curve's values for `length` scaled values, and unless `log_slopes` is null, those.
void bend(const Curve curve, const double* __restrict z, Int length, double* __restrict values,
          double* __restrict log_slopes) {
  if (curve.stretch) {
    for (Int i = 0; i < length; ++i) {
      const double size = std::abs(curve.stretch * z[i]);
      values[i] = size + std::sqrt(1 + size * size);
    }
    if (log_slopes) {
      for (Int i = 0; i < length; ++i)
        log_slopes[i] = 1 / (curve.stretch * curve.stretch) + z[i] * z[i];
      dense().log(log_slopes, length);
      for (Int i = 0; i < length; ++i) log_slopes[i] *= -0.5;
    }
    dense().log(values, length);
    for (Int i = 0; i < length; ++i) values[i] = std::copysign(values[i], z[i]);
  } else if (curve.side) {
    const auto inside = [&](double value) { return curve.side * (value - curve.edge); };
    for (Int i = 0; i < length; ++i) values[i] = std::max(inside(z[i]), 0.0) + curve.gap;
    dense().log(values, length);
    for (Int i = 0; log_slopes && i < length; ++i) log_slopes[i] = (curve.power - 1) * values[i];
    double origin = std::log(std::max(inside(0), 0.0) + curve.gap), factor = 1;
    if (curve.power) {
      for (Int i = 0; i < length; ++i) values[i] *= curve.power;
      dense().exp(values, length);
      origin = std::exp(curve.power * origin), factor = 1 / curve.power;
    }
    const double edge_slope = std::pow(curve.gap, curve.power - 1);
    for (Int i = 0; i < length; ++i) {
      const double beyond = std::min(inside(z[i]), 0.0) * edge_slope;
      values[i] = curve.side * (factor * (values[i] - origin) + beyond);
    }
  } else {
    std::copy_n(z, length, values);
    if (log_slopes) std::fill_n(log_slopes, length, 0);
  }
}

// A power can only shorten the longer tail, so it is tried from the other `side` alone.
std::vector<Curve> candidate_curves(double side, double edge) {
  std::vector<Curve> curves{{}, {.stretch = 0.5}, {.stretch = 1}, {.stretch = 2}};
  for (const double gap : {0.01, 0.03, 0.1, 0.3, 1.0}) {
    for (const double power : {0.0, 0.33, 0.6}) {
      curves.push_back({.side = side, .edge = edge, .gap = gap, .power = power});
    }
  }
  return curves;
}

const auto kQuantileEdges = [] {
  std::array<double, kQuantiles - 1> shares;
  for (Int i = 1; i < kQuantiles; ++i) {
    shares[i - 1] = (1 - std::cos(std::numbers::pi * i / kQuantiles)) / 2;
  }
  return shares;
}();

// Order statistics that are dense in the tails, and the share of the rows that each stands for.
struct OrderStatistics {
  explicit OrderStatistics(std::span<const double> sorted) {
    const Int count = std::ssize(sorted);
    Int last = 0;
    const auto add_up_to = [&](Int edge) {
      if (edge <= last) return;
      values.push_back(sorted[(last + edge) / 2]);
      shares.push_back(static_cast<double>(edge - last) / static_cast<double>(count));
      last = edge;
    };
    add_up_to(1);
    for (const double share : kQuantileEdges) {
      add_up_to(std::min<Int>(std::llround(share * count), count - 1));
    }
    add_up_to(count - 1);
    add_up_to(count);
    values.resize(round_up(std::ssize(values), kDoubles), sorted.back());
    shares.resize(values.size());
  }

  double skewness() const {
    const double mean = std::inner_product(values.begin(), values.end(), shares.begin(), 0.0);
    double second = 0, third = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double away = values[i] - mean;
      second += shares[i] * away * away;
      third += shares[i] * away * away * away;
    }
    return third / (second * std::sqrt(second) + 1e-30);
  }

  // One Gaussian's mean log likelihood after the curve, up to a constant.
  double normal_fit(const Curve& curve, Scratch<double>& scratch) const {
    const Int length = std::ssize(values);
    double* bent = scratch.take(2 * length);
    bend(curve, values.data(), length, bent, bent + length);
    double means[2] = {}, variance = 0;  // of the values and of the log slopes
    dense().dots(shares.data(), 1, bent, 2, length, means);
    for (Int i = 0; i < length; ++i) bent[i] = (bent[i] - means[0]) * (bent[i] - means[0]);
    dense().dots(shares.data(), 1, bent, 1, length, &variance);
    // The floor follows each curve's slope, so a column without spread prefers none of them.
    return -std::log(variance * std::exp(-2 * means[1]) + 1e-20) / 2;
  }

  std::vector<double> values, shares;
};

struct TileWorkspace {
  Scratch<double> tile, other;
};

}  // namespace

ColumnMap fit_scaling(std::span<const double> sorted, bool clip_outliers) {
  const Int last = std::ssize(sorted) - 1, few = std::min(std::max<Int>((last + 1) / 200, 2), last);
  ColumnMap map{-kInfinity, kInfinity, 1, sorted[last / 2] / 2 + sorted[last - last / 2] / 2,
                1,          {}};
  for (const Int outer : {Int{0}, last / 4}) {  // the range serves where the quartiles meet
    if (sorted[last - outer] > sorted[outer]) map.spread = sorted[last - outer] - sorted[outer];
  }
  const double span = sorted[last - few] - sorted[few];
  if (!clip_outliers || !(span > 0)) return map;
  map.low = sorted[few] - kWildSpans * span;
  map.high = sorted[last - few] + kWildSpans * span;
  map.unit = span / 10;
  if (sorted.front() < map.low || sorted.back() > map.high) {
    map.low = *std::ranges::lower_bound(sorted, map.low);
    map.high = *(std::ranges::upper_bound(sorted, map.high) - 1);
  }
  return map;
}

Curve fit_curve(const ColumnMap& scaling, std::span<const std::span<const double>> samples) {
  std::vector<OrderStatistics> summaries(samples.begin(), samples.end());
  double lowest = kInfinity, highest = -kInfinity, count = 0;
  for (OrderStatistics& summary : summaries) {
    scale(scaling, summary.values.data(), std::ssize(summary.values), nullptr);
    lowest = std::min(lowest, summary.values.front());
    highest = std::max(highest, summary.values.back());
  }
  double skew = 0;
  for (std::size_t s = 0; s < samples.size(); ++s) {
    count += static_cast<double>(samples[s].size());
    skew += static_cast<double>(samples[s].size()) * summaries[s].skewness();
  }
  Scratch<double> scratch;
  Curve best;
  double best_fit = -kInfinity;
  for (const Curve& curve :
       skew > 0 ? candidate_curves(1, lowest) : candidate_curves(-1, highest)) {
    double fit = curve.bends() ? -std::log(count) : 0;  // the price of parameters
    for (std::size_t s = 0; s < samples.size(); ++s) {
      fit += static_cast<double>(samples[s].size()) * summaries[s].normal_fit(curve, scratch);
    }
    if (fit > best_fit) best = curve, best_fit = fit;
  }
  return best;
}

void map_rows(const ColumnMap* maps, const double* matrix, Rows rows, int threads, double* out,
              double* log_jacobian) {
  const Int dim = rows.dim, tiles = ceil_div(rows.count, kTileRows);
  std::vector<double> transposed(matrix ? dim * dim : 0);
  for (Int i = 0; i < std::ssize(transposed); ++i) transposed[i] = matrix[i % dim * dim + i / dim];
  double log_scale = 0;
  for (Int j = 0; log_jacobian && j < dim; ++j) log_scale -= std::log(maps[j].spread);
  parallel_for<TileWorkspace>(tiles, threads, [&](Int item, TileWorkspace& own) {
    const Part part(item, tiles, rows.count);
    const Int length = lift(rows, part, own.tile);
    double *log_slopes = own.tile.data(), *given = log_slopes + length;  // the ones are not needed
    double* spare = own.other.take(dim * length);
    double* sums = log_jacobian ? log_jacobian + part.first : nullptr;
    if (sums) std::fill_n(sums, part.size, log_scale);
    for (Int j = 0; maps && j < dim; ++j) {
      scale(maps[j], given + j * length, part.size, sums);
      if (!maps[j].curve.bends()) continue;
      bend(maps[j].curve, given + j * length, length, spare, sums ? log_slopes : nullptr);
      std::copy_n(spare, length, given + j * length);
      for (Int i = 0; sums && i < part.size; ++i) sums[i] += log_slopes[i];
    }
    if (matrix) dense().multiply(transposed.data(), dim, dim, given, length, spare);
    const double* result = matrix ? spare : given;
    for (Int i = 0; i < part.size; ++i) {
      for (Int j = 0; j < dim; ++j) out[(part.first + i) * dim + j] = result[j * length + i];
    }
  });
}

void order_keys(const ColumnMap* maps, Rows rows, int threads, double* out) {
  const Int tiles = ceil_div(rows.count, kTileRows);
  parallel_for<TileWorkspace>(tiles, threads, [&](Int item, TileWorkspace& own) {
    const Part part(item, tiles, rows.count);
    const Int length = lift(rows, part, own.tile);
    double *keys = out + part.first, *values = own.other.take(length);
    std::fill_n(keys, part.size, 0);
    for (Int j = 0; j < rows.dim; ++j) {
      double* column = own.tile.data() + (j + 1) * length;
      scale(maps[j], column, part.size, nullptr);
      bend({.stretch = 1}, column, length, values, nullptr);
      // The distance is from a point off the centre, so that mirror images do not tie.
      for (Int i = 0; i < part.size; ++i) keys[i] += (values[i] - 0.3183) * (values[i] - 0.3183);
    }
  });
}

}  // namespace nnkl
