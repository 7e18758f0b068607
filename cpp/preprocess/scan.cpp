#include "preprocess/scan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <stdexcept>

#include "parallel.hpp"
#include "preprocess/noise.hpp"
#include "preprocess/regular.hpp"

namespace nnkl {
namespace {

constexpr std::uint64_t kBeyondSingle = (1ULL << 29) - 1;  // the bits that a float32 lacks
constexpr double kExtreme = 1e60;

// The samples' rows, numbered one after another.
class JoinedRows {
 public:
  explicit JoinedRows(std::span<const Rows> parts) : samples(parts), dim(parts[0].dim) {
    for (const Rows& rows : parts) ends_.push_back(count += rows.count);
  }

  Int sample_of(Int row) const {
    if (ends_.size() <= 2) return row >= ends_[0];
    return std::ranges::upper_bound(ends_, row) - ends_.begin();
  }

  const double* operator[](Int row) const {
    const Int sample = sample_of(row);
    return samples[sample][row - ends_[sample] + samples[sample].count];
  }

  std::span<const Rows> samples;
  Int dim, count = 0;

 private:
  std::vector<Int> ends_;
};

struct ColumnFacts {
  bool repeats = false, is_tied = false, is_extreme = false;
};

struct SortedColumn {
  std::vector<double> values;
  std::vector<Entry> entries;
  Sorter sorter;
};

// Sorts a column into `entries` and merges its noise. Returns whether there was any.
bool read_column(const JoinedRows& stack, Int column, SortedColumn& sorted) {
  auto& [values, entries, sorter] = sorted;
  values.resize(stack.count);
  std::vector<char> is_single;
  Int row = 0;
  for (const Rows& rows : stack.samples) {
    std::uint64_t bits = 0;
    for (Int i = 0; i < rows.count; ++i, ++row) {
      const double value = rows[i][column];
      if (!std::isfinite(value)) throw std::invalid_argument("rows must be finite");
      values[row] = value;
      bits |= std::bit_cast<std::uint64_t>(value);
    }
    is_single.push_back((bits & kBeyondSingle) == 0);
  }
  sorter.sort(values, entries);
  const auto [all, any] = std::ranges::minmax(is_single);
  const bool matched =
      any && !all && match_singles(entries, [&](Int at) { return is_single[stack.sample_of(at)]; });
  return merge_noise(entries) || matched;
}

ColumnFacts describe_column(const JoinedRows& stack, Int column, std::span<const Entry> sorted,
                            SampleScan& scan) {
  struct RunCount {
    double value = NAN;
    Int run = 0, pairs = 0;
  };
  std::vector<RunCount> tallies(stack.samples.size());
  ColumnFacts facts;
  const double extreme_gap = sorted.back().value / kExtreme - sorted.front().value / kExtreme;
  double previous = NAN;
  for (const auto [value, row] : sorted) {
    const Int sample = stack.sample_of(row);
    RunCount& tally = tallies[sample];
    if (std::isnan(tally.value)) scan.low[sample * stack.dim + column] = value;
    tally.run = (tally.run + 1) * (value == tally.value);  // it pairs with each equal one before it
    tally.pairs += tally.run;
    facts.repeats |= value == previous;
    facts.is_extreme |= (value != previous) & (value - previous < extreme_gap);
    previous = tally.value = value;
  }
  for (Int sample = 0; sample < std::ssize(tallies); ++sample) {
    scan.high[sample * stack.dim + column] = tallies[sample].value;
    facts.is_tied |= exceeds_chance(tallies[sample].pairs, stack.samples[sample].count);
  }
  return facts;
}

// By open addressing.
std::vector<Int> find_identical(const JoinedRows& stack) {
  std::vector<Int> slots(std::bit_ceil(static_cast<std::uint64_t>(2 * stack.count)), kNoRow);
  std::vector<Int> first(stack.count);
  bool any = false;
  for (Int row = 0; row < stack.count; ++row) {
    if (row % (1 << 16) == 0) check_interrupt();
    const double* values = stack[row];
    for (std::uint64_t key = hash_row(values, stack.dim);; ++key) {
      Int& slot = slots[key & (slots.size() - 1)];
      if (slot == kNoRow) slot = row;
      if (slot == row || std::equal(values, values + stack.dim, stack[slot])) {
        first[row] = slot;
        break;
      }
    }
    any |= first[row] != row;
  }
  return any ? first : std::vector<Int>();
}

}  // namespace

std::uint64_t hash_row(const double* row, Int dim) {
  std::uint64_t key = 0;
  for (Int j = 0; j < dim; ++j) {
    key = scrambled(key + 1 + std::bit_cast<std::uint64_t>(row[j] + 0.0));  // -0.0 becomes 0.0
  }
  return key;
}

SampleScan scan_samples(std::span<const Rows> samples, int threads) {
  const JoinedRows stack(samples);
  SampleScan scan;
  scan.low.resize(samples.size() * stack.dim);
  scan.high.resize(scan.low.size());
  std::vector<ColumnFacts> facts(stack.dim);
  std::mutex copying;
  threads = column_threads(stack.count, threads);
  parallel_for<SortedColumn>(stack.dim, threads, [&](Int column, SortedColumn& sorted) {
    const std::vector<Entry>& entries = sorted.entries;
    if (read_column(stack, column, sorted)) {
      const std::lock_guard lock(copying);
      if (scan.merged.empty()) {
        scan.merged.reserve(stack.count * stack.dim);
        for (const Rows& rows : samples) {
          scan.merged.insert(scan.merged.end(), rows.data, rows[rows.count]);
        }
      }
      for (const auto [value, row] : entries) scan.merged[row * stack.dim + column] = value;
    }
    facts[column] = describe_column(stack, column, entries, scan);
  });
  for (Int column = 0; column < stack.dim; ++column) {
    if (facts[column].repeats) scan.repeating.push_back(column);
    if (facts[column].is_tied) scan.tied.push_back(column);
    if (facts[column].is_extreme) scan.extreme.push_back(column);
  }
  if (std::ssize(scan.repeating) == stack.dim) {
    const Rows merged{scan.merged.data(), stack.count, stack.dim};
    scan.first_identical = find_identical(scan.merged.empty() ? stack : JoinedRows({&merged, 1}));
  }
  scan.is_regular = scan.merged.empty() && is_regular(samples, scan.low, scan.high);
  return scan;
}

}  // namespace nnkl
