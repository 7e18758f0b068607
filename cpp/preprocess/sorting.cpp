// Entries are distributed over buckets of equal width, again within each bucket that is still
// large, and one insertion sort finishes. That is linear for all but the heaviest tails, and four
// times as quick as std::sort, whose comparisons the CPU cannot predict.
#include "preprocess/sorting.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "parallel.hpp"

namespace nnkl {
namespace {

constexpr Int kSmall = 24;
constexpr Int kMostBuckets = 2048;  // more would write to more places than the cache holds
constexpr int kMostLevels = 8;
constexpr Int kMostScratch = 1 << 19;  // entries; more are distributed in place, which is slower
// Two float32 draws from a smooth law are equal with a probability of about 1e-8.
constexpr double kChanceOfTie = 1e-6;

void distribute(std::span<Entry> entries, Entry* scratch, int level) {
  const Int size = std::ssize(entries), buckets = std::min(2 * size, kMostBuckets);
  if (size > kMostBuckets) check_interrupt();
  double low = entries[0].value, high = low;
  for (const Entry& entry : entries) {
    low = std::min(low, entry.value);
    high = std::max(high, entry.value);
  }
  if (low == high) return;
  const double scale = static_cast<double>(buckets - 1) / (high - low);
  if (level == kMostLevels || !std::isnormal(scale)) {
    std::ranges::sort(entries, {}, &Entry::value);
    return;
  }
  const auto bucket_of = [&](const Entry& entry) {
    return static_cast<Int>((entry.value - low) * scale);
  };
  std::vector<Int> starts(buckets + 1);
  for (const Entry& entry : entries) ++starts[bucket_of(entry)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  if (size <= kMostScratch) {
    for (const Entry& entry : entries) scratch[--starts[bucket_of(entry)]] = entry;
    std::copy_n(scratch, size, entries.begin());
  } else {
    // Each bucket fills from its end. An entry swaps with the one in the place that it is due.
    const std::vector<Int> ends = starts;
    for (Int bucket = 0; bucket < buckets; ++bucket) {
      check_interrupt();
      const Int first = bucket ? ends[bucket - 1] : 0;
      while (starts[bucket] > first) {
        for (Int at = first; at < starts[bucket]; ++at) {
          std::swap(entries[at], entries[--starts[bucket_of(entries[at])]]);
        }
      }
    }
  }
  for (Int bucket = 0; bucket < buckets; ++bucket) {
    const Int count = starts[bucket + 1] - starts[bucket];
    if (count > kSmall) distribute(entries.subspan(starts[bucket], count), scratch, level + 1);
  }
}

}  // namespace

void sort_entries(std::span<Entry> entries) {
  if (std::ssize(entries) > kSmall) {
    const std::unique_ptr<Entry[]> scratch(new Entry[std::min<Int>(entries.size(), kMostScratch)]);
    distribute(entries, scratch.get(), 0);
  }
  for (Int next = 1; next < std::ssize(entries); ++next) {
    const Entry entry = entries[next];
    Int at = next;
    for (; at > 0 && entry.value < entries[at - 1].value; --at) entries[at] = entries[at - 1];
    entries[at] = entry;
  }
}

std::vector<Run> runs_of(std::span<const Entry> sorted) {
  std::vector<Run> runs;
  runs.reserve(sorted.size());
  for (const Entry& entry : sorted) {
    if (!runs.empty() && runs.back().value == entry.value) {
      ++runs.back().count;
    } else {
      runs.push_back({entry.value, 1});
    }
  }
  return runs;
}

bool exceeds_chance(Int tied_pairs, Int n_rows) {
  const double pairs = static_cast<double>(n_rows) * static_cast<double>(n_rows - 1) / 2;
  return static_cast<double>(tied_pairs) > kChanceOfTie * pairs + std::min(2.0, pairs / 1000);
}

}  // namespace nnkl
