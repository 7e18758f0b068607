// How many rows lie inside each of many fixed rules.
//
// Each tile of rows is turned into bit sets, one for each "code >= c". A rule then costs a few
// word operations for 64 rows.
#pragma once

#include "subgroups/codes.hpp"

namespace nnkl {

// The rows whose code in `column` lies from `first` to `last`, both included.
struct CodeRange {
  Int column, first, last;
};

// A rule has exactly this many ranges; a shorter one repeats some.
inline constexpr Int kRangesInRule = 3;

void count_rules(const Codes& codes, std::span<const CodeRange> rules, Int* counts);

}  // namespace nnkl
