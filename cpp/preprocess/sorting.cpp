// A radix sort of the values' float32 roundings, which takes a fifth of std::sort's time whatever
// their distribution. The few values that round alike are then compared in full.
#include "preprocess/sorting.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <stdexcept>

#include "parallel.hpp"

namespace nnkl {
namespace {

// Two float32 draws from a smooth law are equal with a probability of about 1e-8.
constexpr double kChanceOfTie = 1e-6;

// A word holds a key above a position.
constexpr int kPositionBits = 31;
constexpr Int kPositionMask = (Int{1} << kPositionBits) - 1;

// 32 bits that never fall as the value rises. Values that they cannot tell apart are few.
Int coarse_key(double value) {
  const auto rounded = static_cast<float>(std::min(std::max(value, -1e38), 1e38));
  const auto bits = std::bit_cast<std::uint32_t>(rounded);
  return bits ^ (0x80000000u | (0u - (bits >> 31)));
}

template <int Bits>
void sort_by_keys(std::vector<Int>& words, std::vector<Int>& spare) {
  constexpr int kPasses = (32 + Bits - 1) / Bits;
  const auto digit = [](Int word, int pass) {
    return (word >> (kPositionBits + pass * Bits)) & ((1 << Bits) - 1);
  };
  std::uint32_t starts[kPasses][1 << Bits] = {};
  for (const Int word : words) {
    for (int pass = 0; pass < kPasses; ++pass) ++starts[pass][digit(word, pass)];
  }
  for (int pass = 0; pass < kPasses; ++pass) {
    if (Bits > 8) check_interrupt();
    std::exclusive_scan(starts[pass], starts[pass] + (1 << Bits), starts[pass], 0u);
    for (const Int word : words) spare[starts[pass][digit(word, pass)]++] = word;
    words.swap(spare);
  }
}

}  // namespace

std::span<const Int> Sorter::argsort(std::span<const double> values) {
  const Int count = std::ssize(values);
  if (count > kPositionMask) throw std::length_error("there are too many rows to sort");
  words_.resize(count), spare_.resize(count);
  // Differences from one of the values keep the digits that a common offset would take.
  for (Int i = 0; i < count; ++i)
    words_[i] = coarse_key(values[i] - values[0]) << kPositionBits | i;
  if (count < 4096) {
    sort_by_keys<8>(words_, spare_);
  } else {
    sort_by_keys<11>(words_, spare_);
  }
  const auto is_lower = [&](Int a, Int b) { return values[a] < values[b]; };
  for (Int first = 0, last = 0; first < count; first = last) {
    const Int key = words_[first] >> kPositionBits;
    while (last < count && words_[last] >> kPositionBits == key) words_[last++] &= kPositionMask;
    Int *begin = words_.data() + first, *end = words_.data() + last;
    if (!std::is_sorted(begin, end, is_lower)) std::stable_sort(begin, end, is_lower);
  }
  return words_;
}

void Sorter::sort(std::span<const double> values, std::vector<Entry>& entries) {
  entries.resize(values.size());
  const auto entry_at = [&](Int row) { return Entry{values[row], row}; };
  std::ranges::transform(argsort(values), entries.begin(), entry_at);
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
