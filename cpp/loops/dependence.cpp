#include "loops/dependence.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace nnkl {
namespace {

constexpr Int kLongestLag = 1 << 14, kSearchedPairs = 512, kTestedPairs = 2048;
// Groups of more than kLagsAhead / kLeastExcess rows are never taken for dependence.
constexpr Int kLagsAhead = 8;
// Nearer values less farther ones, over the pairs of distant rows that differ: 0.2 for an
// autoregression of about 0.45.
constexpr double kLeastExcess = 0.2;
constexpr double kLeastGrowth = 1.15;  // of the mean distance in ranks, from one lag to several
constexpr double kFalseAlarms = 1e-4;  // a bound for each table; the real rate is far lower
constexpr Int kFewestTurns = 10;
constexpr Int kScreenedValues = 1 << 21, kFewestScreenedRows = 4096;
// Each row is compared with a running sum of those before it, which forgets at one of these rates.
constexpr std::array<float, 3> kDecays = {0.0F, 0.85F, 0.98F};
// In standard errors. The commonest dependence, of all columns on the last row, gets half of the
// false alarms, and the other comparisons share the rest.
constexpr double kUsualScore = 3.2, kScreenAlarms = 5e-3;

struct ColumnSeries {
  Rows rows;
  Int column;

  double operator[](Int row) const { return rows[row][column]; }
};

// A value's place among a few others stands in for its rank, without a sort.
class CoarseRank {
 public:
  CoarseRank(ColumnSeries values, Int first, Int count) {
    // Steps of the golden ratio fall in with no period.
    double place = 0;
    for (double& pivot : pivots_) {
      place += place < 0.381966 ? 0.618034 : -0.381966;
      pivot = values[first + std::min(count - 1, static_cast<Int>(place * count))];
    }
  }

  int operator()(double value) const {
    double rank = std::ssize(pivots_);
#pragma omp simd reduction(+ : rank)
    for (std::size_t at = 0; at < pivots_.size(); ++at) {
      rank += (value > pivots_[at] ? 1.0 : 0.0) - (value < pivots_[at] ? 1.0 : 0.0);
    }
    return static_cast<int>(rank);
  }

 private:
  std::array<double, 16> pivots_;
};

// The first lag at which ranks are about as near as at any, in the middle of the table.
Int nearest_lag(ColumnSeries values) {
  const Int lags = std::min(values.rows.count / 4, kLongestLag);
  const Int pairs = std::min(values.rows.count - lags, kSearchedPairs);
  const Int first = (values.rows.count - lags - pairs) / 2;
  const CoarseRank rank(values, first, lags + pairs);
  std::vector<unsigned char> ranks(lags + pairs);
  for (Int at = 0; at < lags + pairs; ++at) ranks[at] = rank(values[first + at]);
  std::vector<int> distances(lags);
  for (Int lag = 1; lag <= lags; ++lag) {
    int sum = 0;
    for (Int at = 0; at < pairs; ++at) sum += std::abs(ranks[at] - ranks[at + lag]);
    distances[lag - 1] = sum;
  }
  const double least = *std::ranges::min_element(distances);
  const double mean = std::accumulate(distances.begin(), distances.end(), 0.0) / lags;
  const auto is_near = [&](int distance) { return distance <= least + (mean - least) / 4; };
  return 1 + (std::ranges::find_if(distances, is_near) - distances.begin());
}

// Rows spread over the table, each with its values one lag later, several lags later and far away.
template <class Visit>
void visit_rows(ColumnSeries values, Int lag, const Visit& visit) {
  const Int far = lag * std::min(kLagsAhead, values.rows.count / lag / 2);
  const Int count = values.rows.count - far, step = ceil_div(count, kTestedPairs) | 1;
  for (Int row = 0; row < count; row += step) {
    visit(values[row], values[row + lag], values[row + far], values[count - 1 - row]);
  }
}

// McNemar's test, which holds for any law, rare flags included.
bool is_often_nearer(ColumnSeries values, Int lag) {
  Int nearer = 0, farther = 0, all = 0;
  visit_rows(values, lag, [&](double now, double next, double later, double distant) {
    const double gain = std::abs(later - now) - std::abs(next - now);
    nearer += gain > 0, farther += gain < 0, all += !std::isnan(gain) && distant != now;
  });
  const double excess = nearer - farther, tests = static_cast<double>(values.rows.dim) * lag * lag;
  return excess > kLeastExcess * all &&
         excess * excess > 2 * std::log(tests / kFalseAlarms) * (nearer + farther);
}

// A sorted column moves one way, also within groups. One that follows a sorted column does so over
// several lags, or turns seldom, or is nearer by a negligible amount.
bool follows_an_order(ColumnSeries values, Int lag) {
  const CoarseRank rank(values, 0, values.rows.count);
  Int rises[2] = {}, falls[2] = {}, distances[2] = {}, turns = 0;
  bool was_rising = false;
  visit_rows(values, lag, [&](double now, double next, double later, double) {
    if (std::isnan(now) || std::isnan(next) || std::isnan(later)) return;
    for (const int far : {0, 1}) {
      const double then = far ? later : next;
      rises[far] += then > now, falls[far] += then < now;
      distances[far] += std::abs(rank(then) - rank(now));
    }
    if (next != now && was_rising != (next > now)) ++turns, was_rising = !was_rising;
  });
  const auto is_one_way = [&](int far) {
    return 2 * std::abs(rises[far] - falls[far]) > rises[far] + falls[far];
  };
  return is_one_way(0) || is_one_way(1) || turns < kFewestTurns ||
         distances[1] < kLeastGrowth * distances[0];
}

// The coarse ranks of the first rows, and their distances from the middle: centred, of unit
// variance, and 0 for a row that was left out. Row-major, with all ranks before all distances.
std::vector<float> rank_features(Rows rows) {
  const Int width = 2 * rows.dim;
  std::vector<float> features(rows.count * width);
  for (Int column = 0; column < rows.dim; ++column) {
    const CoarseRank rank({rows, column}, 0, rows.count);
    for (Int row = 0; row < rows.count; ++row) {
      const double value = rows[row][column];
      const float level = std::isnan(value) ? NAN : static_cast<float>(rank(value) - 16);
      features[row * width + column] = level;
      features[row * width + rows.dim + column] = std::abs(level);
    }
  }
  for (Int at = 0; at < width; ++at) {
    double count = 0, sum = 0, squares = 0;
    for (Int row = 0; row < rows.count; ++row) {
      const double value = features[row * width + at];
      if (!std::isnan(value)) count += 1, sum += value, squares += value * value;
    }
    const double mean = sum / std::max(count, 1.0);
    const double scale =
        1 / std::sqrt(std::max(squares / std::max(count, 1.0) - mean * mean, 1e-9));
    for (Int row = 0; row < rows.count; ++row) {
      float& value = features[row * width + at];
      value = std::isnan(value) ? 0.0F : static_cast<float>((value - mean) * scale);
    }
  }
  return features;
}

// The products of a row with its past are martingale differences among independent rows, so their
// own squares give a standard error that holds for rare flags and correlated columns too.
bool resembles_earlier_rows(Rows rows) {
  const std::vector<float> features = rank_features(rows);
  const Int width = 2 * rows.dim;
  const double comparisons = static_cast<double>(std::ssize(kDecays) * (width + 2));
  const double least_square = 2 * std::log(comparisons / kScreenAlarms);
  for (const float decay : kDecays) {
    // The last two sums are of all ranks together, and of all distances.
    std::vector<float> past(width), products(width + 2), sums(width + 2), squares(width + 2);
    for (Int row = 0; row < rows.count; ++row) {
      const float* now = &features[row * width];
      for (Int at = 0; at < width; ++at) {
        products[at] = now[at] * past[at];
        past[at] = decay * past[at] + now[at];
      }
      const auto middle = products.begin() + rows.dim;
      products[width] = std::accumulate(products.begin(), middle, 0.0F);
      products[width + 1] = std::accumulate(middle, middle + rows.dim, 0.0F);
      for (Int at = 0; at < width + 2; ++at) {
        sums[at] += products[at];
        squares[at] += products[at] * products[at];
      }
    }
    for (Int at = 0; at < width + 2; ++at) {
      const double limit = decay == 0 && at == width ? kUsualScore * kUsualScore : least_square;
      if (sums[at] > 0 && sums[at] * sums[at] > limit * squares[at]) return true;
    }
  }
  return false;
}

}  // namespace

bool may_depend(Rows rows) {
  if (rows.count < 2 * kLagsAhead) return false;
  const Int screened = std::max(kScreenedValues / rows.dim, kFewestScreenedRows);
  if (resembles_earlier_rows({rows.data, std::min(rows.count, screened), rows.dim})) return true;
  for (Int column = 0; column < rows.dim; ++column) {
    if (dependence_lag(rows, column)) return true;
  }
  return false;
}

Int dependence_lag(Rows rows, Int column) {
  if (rows.count < 2 * kLagsAhead) return 0;
  const ColumnSeries values{rows, column};
  const auto depends = [&](Int lag) {
    return is_often_nearer(values, lag) && !follows_an_order(values, lag);
  };
  // A few slow chains can make lag 1 look dependent too, so their own lag comes first.
  const Int lag = nearest_lag(values);
  if (depends(lag)) return lag;
  return lag > 1 && depends(1) ? 1 : 0;
}

}  // namespace nnkl
