#include "preprocess/cells.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "preprocess/scan.hpp"
#include "preprocess/sorting.hpp"

namespace nnkl {
namespace {

// A cell reaches half-way to the next value, but not across a gap this many times the usual one.
constexpr double kWidestGap = 3;
// A far value, such as a code for "unknown", may always reach this share of its distance from the
// others. A narrower cell would be lost in rounding.
constexpr double kFarReach = 1e-5;
// A spike is this many times as frequent as the values around it, and as dense as the column.
constexpr double kSpikeRatio = 4.3;
constexpr Int kSpikeLeastCount = 5;
constexpr Int kSpikeNeighbours = 5;  // on each side
constexpr std::uint64_t kGolden = 0x9E3779B97F4A7C15;

Int total_count(std::span<const Run> runs) {
  Int total = 0;
  for (const Run& run : runs) total += run.count;
  return total;
}

double quantile(std::span<const Run> sorted, double level) {
  const double wanted = level * total_count(sorted);
  Int seen = 0;
  return std::ranges::find_if(sorted, [&](Run run) { return (seen += run.count) >= wanted; })
      ->value;
}

// Each value's cell before anything moves.
std::vector<Cell> reach(std::span<const Run> runs) {
  const Int last = std::ssize(runs) - 1;
  const auto gap_above = [&](Int at) {
    at = std::clamp<Int>(at, 0, last - 1);
    return runs[at + 1].value - runs[at].value;
  };
  const auto nearer = [&](Int at) { return std::min(gap_above(at - 1), gap_above(at)); };
  std::vector<double> gaps(runs.size());
  for (Int at = 0; at <= last; ++at) gaps[at] = nearer(at);
  Sorter sorter;
  Int rest = ceil_div(total_count(runs), 2);
  const auto is_median = [&](Int at) { return (rest -= runs[at].count) <= 0; };
  const double usual = gaps[*std::ranges::find_if(sorter.argsort(gaps), is_median)];

  std::vector<Cell> cells(runs.size());
  for (Int at = 0; at <= last; ++at) {
    // The outermost values have no second gap to show that their first one is a leap.
    const double own = nearer(at == 0 ? 1 : at == last ? last - 1 : at), value = runs[at].value;
    const double limit = std::max(kWidestGap * std::max(own, usual),
                                  kFarReach * std::abs(value - runs[runs.size() / 2].value));
    cells[at] = {value - std::min(gap_above(at - 1), limit) / 2,
                 value + std::min(gap_above(at), limit) / 2, 0, 0};
  }
  return cells;
}

// A spike may have two others beside it.
bool is_spike(std::span<const Run> runs, Int at) {
  if (runs[at].count < kSpikeLeastCount) return false;
  const Int end = std::min<Int>(at + kSpikeNeighbours + 1, std::ssize(runs));
  Int comparable = 0;
  for (Int other = std::max<Int>(at - kSpikeNeighbours, 0); other < end; ++other) {
    comparable += kSpikeRatio * runs[other].count >= runs[at].count;
  }
  return comparable <= 3;
}

// Widens each spike, such as an excess of zeros, until it has the column's density.
void make_room(std::span<const Run> runs, std::span<Cell> cells) {
  if (std::ssize(runs) <= 2 * kSpikeNeighbours) return;
  std::vector<Run> others(runs.begin(), runs.end());
  for (Int at = 0; at < std::ssize(runs); ++at) {
    if (is_spike(runs, at)) others[at].count = 0;
  }
  const double extent = 2 * (quantile(others, 0.75) - quantile(others, 0.25));
  // The floor keeps a spike of nearly all rows from squeezing the others into a sliver.
  const double rows = std::max<double>(total_count(others), total_count(runs) / 4.0);
  double moved = 0;
  for (Int at = 0; at < std::ssize(runs); ++at) {
    const double width = cells[at].high - cells[at].low, wanted = extent * runs[at].count / rows;
    cells[at].low_moved = moved;
    if (!others[at].count && wanted > kSpikeRatio * width) moved += wanted - width;
    cells[at].high_moved = moved;
  }
  // Values move outwards from the most frequent one.
  const Cell& fixed = cells[std::ranges::max_element(runs, {}, &Run::count) - runs.begin()];
  const double origin = (fixed.low_moved + fixed.high_moved) / 2;
  for (Cell& cell : cells) cell.low_moved -= origin, cell.high_moved -= origin;
}

// A column's entries in order, without those that are NaN.
std::vector<Entry> sort_observed(Rows rows, Int column) {
  std::vector<double> values;
  std::vector<Int> observed;
  values.reserve(rows.count);
  observed.reserve(rows.count);
  for (Int row = 0; row < rows.count; ++row) {
    const double value = rows[row][column];
    if (std::abs(value) > 1e300) throw std::invalid_argument("rows must be rescaled first");
    if (std::isnan(value)) continue;
    values.push_back(value);
    observed.push_back(row);
  }
  std::vector<Entry> entries;
  Sorter().sort(values, entries);
  for (Entry& entry : entries) entry.row = observed[entry.row];
  return entries;
}

}  // namespace

std::uint64_t seed_from_order(Rows rows, std::uint64_t seed) {
  for (Int i = 1; i < rows.count; ++i) {
    std::uint64_t signs = 0;
    for (Int j = 0; j < rows.dim; ++j) {
      signs = 3 * signs + (rows[i][j] < rows[i - 1][j]) + 2 * (rows[i][j] > rows[i - 1][j]);
    }
    seed = scrambled(seed + kGolden + signs);
  }
  return seed;
}

std::vector<Cell> spread_column(double* rows, Int count, Int dim, Int column, Spreading options) {
  const std::vector<Entry> entries = sort_observed({rows, count, dim}, column);
  const std::vector<Run> runs = runs_of(entries);
  Int pairs = 0;
  for (const Run& run : runs) pairs += run.count * (run.count - 1) / 2;
  if (!pairs || !(options.every_tie || exceeds_chance(pairs, std::ssize(entries)))) return {};

  const double lone = runs[0].value, half = options.lone_width / 2;
  std::vector<Cell> cells{{lone - half, lone + half, 0, 0}}, tied;
  if (runs.size() > 1) cells = reach(runs);
  make_room(runs, cells);
  const std::uint64_t stream = scrambled(options.seed + column);
  auto entry = entries.begin();
  for (Int at = 0; at < std::ssize(runs); ++at) {
    const Cell& cell = cells[at];
    if (runs[at].count == 1) {
      rows[(entry++)->row * dim + column] += cell.low_moved;
      continue;
    }
    const double start = cell.low + cell.low_moved, width = cell.high + cell.high_moved - start;
    for (Int i = 0; i < runs[at].count; ++i, ++entry) {
      const double uniform = (scrambled(stream + kGolden * entry->row) >> 11) * 0x1p-53;
      rows[entry->row * dim + column] = start + width * uniform;
    }
    tied.push_back(cell);
  }
  return tied;
}

}  // namespace nnkl
