#include "subgroups/count.hpp"

#include <algorithm>
#include <vector>

#include "parallel.hpp"

namespace nnkl {
namespace {

using Word = std::uint64_t;
constexpr Int kBits = 64;
// A byte of `bits_in_bytes` is at most 8, so the sum over this many words still fits in it.
constexpr Int kTileWords = 30;

// The number of set bits in each byte. Unlike std::popcount, it vectorises on the baseline CPU.
Word bits_in_bytes(Word word) {
  word -= (word >> 1) & 0x5555555555555555;
  word = (word & 0x3333333333333333) + ((word >> 2) & 0x3333333333333333);
  return (word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f;
}

Int sum_of_bytes(Word word) {
  word = (word & 0x00ff00ff00ff00ff) + ((word >> 8) & 0x00ff00ff00ff00ff);
  return static_cast<Int>((word * 0x0001000100010001) >> 48);
}

}  // namespace

void count_rules(const Codes& codes, std::span<const CodeRange> rules, Int* counts) {
  // Each column has a set for each code, and an empty one after them.
  std::vector<Int> first_set{0};
  for (const Int size : codes.sizes) {
    first_set.push_back(first_set.back() + size + Codes::kExtraCodes + 1);
  }
  std::vector<Word> sets(first_set.back() * kTileWords);
  const auto at_least = [&](Int column, Int code) {
    return sets.data() + (first_set[column] + code) * kTileWords;
  };

  const Int rule_count = std::ssize(rules) / kRangesInRule;
  std::fill_n(counts, rule_count, 0);
  for (Int start = 0; start < codes.count; start += kTileWords * kBits) {
    check_interrupt();
    const Int rows = std::min(kTileWords * kBits, codes.count - start);
    const Int words = ceil_div(rows, kBits);
    std::ranges::fill(sets, 0);
    for (Int column = 0; column < codes.dim(); ++column) {
      for (Int row = 0; row < rows; ++row) {
        at_least(column, codes[start + row][column])[row / kBits] |= Word{1} << (row % kBits);
      }
      for (Int code = codes.sizes[column]; code >= 0; --code) {
        for (Int word = 0; word < words; ++word) {
          at_least(column, code)[word] |= at_least(column, code + 1)[word];
        }
      }
    }
    for (Int rule = 0; rule < rule_count; ++rule) {
      const Word *from[kRangesInRule], *beyond[kRangesInRule];
      for (Int part = 0; part < kRangesInRule; ++part) {
        const CodeRange& range = rules[rule * kRangesInRule + part];
        from[part] = at_least(range.column, range.first);
        beyond[part] = at_least(range.column, range.last + 1);
      }
      Word bytes = 0;
      for (Int word = 0; word < words; ++word) {
        Word inside = ~Word{0};
        for (Int part = 0; part < kRangesInRule; ++part) {
          inside &= from[part][word] & ~beyond[part][word];
        }
        bytes += bits_in_bytes(inside);
      }
      counts[rule] += sum_of_bytes(bytes);
    }
  }
}

}  // namespace nnkl
