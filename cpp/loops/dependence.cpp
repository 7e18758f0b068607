#include "loops/dependence.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "models/dense.hpp"
#include "simd/dispatch.hpp"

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
using ByDecay = float __attribute__((vector_size(16)));  // of which the last lane is spare
constexpr int kDecayCount = 3;
constexpr ByDecay kDecays = {0.0F, 0.85F, 0.98F, 0.0F};
// In standard errors. The commonest dependence, of all columns on the last row, gets half of the
// false alarms, and the other comparisons share the rest.
constexpr double kUsualScore = 3.2, kScreenAlarms = 5e-3;

struct ColumnSeries {
  Rows rows;
  Int column;

  double operator[](Int row) const { return rows[row][column]; }
};

// Ranks from -16 to 16, or NaN. A value's place among a few others stands in for a sort.
class CoarseRanks {
 public:
  CoarseRanks(ColumnSeries values, Int first, Int count) {
    // Steps of the golden ratio fall in with no period.
    double place = 0;
    for (double& pivot : pivots_) {
      place += place < 0.381966 ? 0.618034 : -0.381966;
      pivot = values[first + std::min(count - 1, static_cast<Int>(place * count))];
    }
  }

  std::vector<double> of(std::vector<double> values) const {
    const Int count = std::ssize(values);
    values.resize(round_up(count, kDoubles));
    dense().rank_among(pivots_.data(), std::ssize(pivots_), values.data(), std::ssize(values));
    values.resize(count);
    return values;
  }

 private:
  std::array<double, 16> pivots_;
};

std::vector<double> coarse_ranks(ColumnSeries values, Int first, Int count) {
  std::vector<double> stretch;
  stretch.reserve(round_up(count, kDoubles));
  stretch.resize(count);
  for (Int at = 0; at < count; ++at) stretch[at] = values[first + at];
  return CoarseRanks(values, first, count).of(std::move(stretch));
}

// The first lag at which ranks are about as near as at any, in the middle of the table.
Int nearest_lag(ColumnSeries values) {
  const Int lags = std::min(values.rows.count / 4, kLongestLag);
  const Int pairs = std::min(values.rows.count - lags, kSearchedPairs);
  const Int first = (values.rows.count - lags - pairs) / 2;
  std::vector<unsigned char> ranks(lags + pairs);
  std::ranges::transform(coarse_ranks(values, first, lags + pairs), ranks.begin(),
                         [](double rank) { return 16 + (std::isnan(rank) ? 0 : int(rank)); });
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
  Int rises[2] = {}, falls[2] = {}, turns = 0;
  std::vector<double> triples;
  bool was_rising = false;
  visit_rows(values, lag, [&](double now, double next, double later, double) {
    if (std::isnan(now) || std::isnan(next) || std::isnan(later)) return;
    for (const int far : {0, 1}) {
      const double then = far ? later : next;
      rises[far] += then > now, falls[far] += then < now;
    }
    triples.insert(triples.end(), {now, next, later});
    if (next != now && was_rising != (next > now)) ++turns, was_rising = !was_rising;
  });
  const std::vector<double> ranks =
      CoarseRanks(values, 0, values.rows.count).of(std::move(triples));
  double distances[2] = {};
  for (Int at = 0; at < std::ssize(ranks); at += 3) {
    for (const int far : {0, 1}) distances[far] += std::abs(ranks[at + 1 + far] - ranks[at]);
  }
  const auto is_one_way = [&](int far) {
    return 2 * std::abs(rises[far] - falls[far]) > rises[far] + falls[far];
  };
  return is_one_way(0) || is_one_way(1) || turns < kFewestTurns ||
         distances[1] < kLeastGrowth * distances[0];
}

// Centres whole numbers and gives them unit variance. A NaN becomes 0.
std::vector<float> standardised(std::vector<float> values) {
  std::int64_t count = 0, sum = 0, squares = 0;
  for (const float value : values) {
    const int whole = static_cast<int>(value == value ? value : 0);
    count += value == value, sum += whole, squares += whole * whole;
  }
  const double share = 1 / std::max<double>(count, 1), mean = sum * share;
  const float centre = mean, scale = 1 / std::sqrt(std::max(squares * share - mean * mean, 1e-9));
  for (float& value : values) {
    const float scaled = (value - centre) * scale;
    value = scaled == scaled ? scaled : 0;
  }
  return values;
}

// The products of rows with their past are martingale differences among independent rows, so their
// own squares give a standard error that holds for rare flags and correlated columns too.
struct ProductSums {
  void add(ByDecay products) { sums += products, squares += products * products; }

  bool exceeds(int decay, double least_square) const {
    return sums[decay] > 0 && sums[decay] * sums[decay] > least_square * squares[decay];
  }
  bool any_exceeds(double least_square) const {
    return exceeds(0, least_square) || exceeds(1, least_square) || exceeds(2, least_square);
  }

  ByDecay sums{}, squares{};
};

// Tests two features of each column, its coarse rank and that rank's size, and then each feature
// of all columns together.
bool resembles_earlier_rows(Rows rows) {
  const double comparisons = static_cast<double>(kDecayCount * (2 * rows.dim + 2));
  const double least_square = 2 * std::log(comparisons / kScreenAlarms);
  std::vector<std::array<ByDecay, 2>> totals(rows.count);
  for (Int column = 0; column < rows.dim; ++column) {
    const std::vector<double> ranks = coarse_ranks({rows, column}, 0, rows.count);
    std::vector<float> levels(ranks.begin(), ranks.end()), sizes = levels;
    for (float& size : sizes) size = std::abs(size);
    const std::vector<float> features[] = {standardised(std::move(levels)),
                                           standardised(std::move(sizes))};
    ByDecay past[2] = {};
    ProductSums alone[2];
    for (Int row = 0; row < rows.count; ++row) {
      for (int feature = 0; feature < 2; ++feature) {
        const float now = features[feature][row];
        alone[feature].add(now * past[feature]);
        totals[row][feature] += now * past[feature];
        past[feature] = kDecays * past[feature] + now;
      }
    }
    if (alone[0].any_exceeds(least_square) || alone[1].any_exceeds(least_square)) return true;
  }
  ProductSums of_levels, of_sizes;
  for (const auto& [level, size] : totals) of_levels.add(level), of_sizes.add(size);
  return of_levels.exceeds(0, kUsualScore * kUsualScore) || of_levels.any_exceeds(least_square) ||
         of_sizes.any_exceeds(least_square);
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
