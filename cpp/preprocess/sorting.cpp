// A radix sort of the values' leading bits, which takes a fifth of std::sort's time whatever their
// distribution. The few values whose leading bits agree are then compared in full.
#include "preprocess/sorting.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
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

// Below these counts, keys of 16 and of 20 bits tell nearly all values apart.
constexpr Int kFewValues = 512, kSomeValues = 8192;
// std::stable_sort allocates, so shorter runs are sorted by insertion.
constexpr Int kShortRun = 16;

// Writes a word for each value. Its key is a small floating-point number, which never falls as the
// value rises. It is made from the difference to the first value, which keeps the digits that a
// common offset would take.
template <int KeyBits, int ExponentBits>
void make_words(std::span<const double> values, Int* words) {
  // Only the upper half of a double is read, since every processor has vectors of 32-bit integers.
  constexpr int kDroppedBits = 20 - (KeyBits - 1 - ExponentBits);
  constexpr std::int32_t kZero = 1 << (KeyBits - 1);
  const Int count = std::ssize(values);
  const double origin = values[0];
  const auto upper_half = [&](Int i) {
    return static_cast<std::int32_t>(std::bit_cast<std::uint64_t>(values[i] - origin) >> 32);
  };
  const auto leading = [](std::int32_t bits) { return (bits & INT32_MAX) >> kDroppedBits; };
  std::int32_t widest = 0;
  for (Int i = 0; i < count; ++i) widest = std::max(widest, leading(upper_half(i)));
  const std::int32_t least = std::max(widest - (kZero - 1), 0);
  for (Int i = 0; i < count; ++i) {
    const std::int32_t bits = upper_half(i);
    const std::int32_t size = std::max(leading(bits) - least, 0);
    const std::int32_t sign = bits >> 31;  // -1 or 0
    words[i] = Int{kZero + ((size ^ sign) - sign)} << kPositionBits | i;
  }
}

template <int Passes, int DigitBits>
void sort_by_keys(std::vector<Int>& words, std::vector<Int>& spare) {
  const auto digit = [](Int word, int pass) {
    return (word >> (kPositionBits + pass * DigitBits)) & ((1 << DigitBits) - 1);
  };
  std::uint32_t starts[Passes][1 << DigitBits] = {};
  for (const Int word : words) {
    for (int pass = 0; pass < Passes; ++pass) ++starts[pass][digit(word, pass)];
  }
  for (int pass = 0; pass < Passes; ++pass) {
    if (std::ssize(words) >= kSomeValues) check_interrupt();
    std::exclusive_scan(starts[pass], starts[pass] + (1 << DigitBits), starts[pass], 0u);
    for (const Int word : words) spare[starts[pass][digit(word, pass)]++] = word;
    words.swap(spare);
  }
}

// Sorts words that share a key.
void sort_run(std::span<const double> values, Int* begin, Int* end) {
  const auto is_lower = [&](Int a, Int b) {
    return values[a & kPositionMask] < values[b & kPositionMask];
  };
  if (end - begin > kShortRun) return std::stable_sort(begin, end, is_lower);
  for (Int* unsorted = begin + 1; unsorted < end; ++unsorted) {
    for (Int* at = unsorted; at > begin && is_lower(at[0], at[-1]); --at) std::swap(at[0], at[-1]);
  }
}

// Looks for values out of order, not for equal keys: ties would make that branch unpredictable.
void sort_equal_keys(std::span<const double> values, Int* words) {
  const Int count = std::ssize(values);
  for (Int at = 1; at < count; ++at) {
    if (values[words[at] & kPositionMask] >= values[words[at - 1] & kPositionMask]) continue;
    const Int key = words[at] >> kPositionBits;
    Int first = at - 1;
    while (first > 0 && words[first - 1] >> kPositionBits == key) --first;
    while (at + 1 < count && words[at + 1] >> kPositionBits == key) ++at;
    sort_run(values, words + first, words + at + 1);
  }
}

}  // namespace

std::span<const Int> Sorter::argsort(std::span<const double> values) {
  const Int count = std::ssize(values);
  if (count > kPositionMask) throw std::length_error("there are too many rows to sort");
  if (!count) return {};
  words_.resize(count);
  spare_.resize(count);
  if (count < kFewValues) {
    make_words<16, 5>(values, words_.data());
    sort_by_keys<2, 8>(words_, spare_);
  } else if (count < kSomeValues) {
    make_words<20, 5>(values, words_.data());
    sort_by_keys<2, 10>(words_, spare_);
  } else {
    make_words<29, 8>(values, words_.data());
    sort_by_keys<3, 10>(words_, spare_);
  }
  sort_equal_keys(values, words_.data());
  for (Int& word : words_) word &= kPositionMask;
  return words_;
}

void Sorter::sort(std::span<const double> values, std::vector<Entry>& entries) {
  entries.resize(values.size());
  const auto entry_at = [&](Int row) { return Entry{values[row], row}; };
  std::ranges::transform(argsort(values), entries.begin(), entry_at);
}

std::vector<Run> runs_of(std::span<const Entry> sorted) {
  // No branch asks where a run ends, since none could foresee it. A count is at first an end.
  const Int count = std::ssize(sorted);
  std::vector<Run> runs(count);
  Int last = 0;
  for (Int at = 0; at < count; ++at) {
    last += at > 0 && sorted[at].value != sorted[at - 1].value;
    runs[last] = {sorted[at].value, at + 1};
  }
  runs.resize(std::min(last + 1, count));
  for (; last > 0; --last) runs[last].count -= runs[last - 1].count;
  return runs;
}

bool exceeds_chance(Int tied_pairs, Int n_rows) {
  const double pairs = static_cast<double>(n_rows) * static_cast<double>(n_rows - 1) / 2;
  return static_cast<double>(tied_pairs) > kChanceOfTie * pairs + std::min(2.0, pairs / 1000);
}

}  // namespace nnkl
