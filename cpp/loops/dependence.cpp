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

}  // namespace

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
