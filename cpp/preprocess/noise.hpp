// Makes values equal that differ only by rounding: a gap of 1e-17 does the harm of a gap of zero.
// Both functions keep the entries in order, and return whether they changed any.
#pragma once

#include <functional>

#include "preprocess/sorting.hpp"

namespace nnkl {

// For a column that some samples hold as float32: rounds the others likewise, if that reveals the
// same values. This needs no room between noise and real gaps, so it works for any number of rows.
bool match_singles(std::span<Entry> sorted, const std::function<bool(Int row)>& is_single);

// For noise of any origin: merges gaps that are far narrower than all others.
bool merge_noise(std::span<Entry> sorted);

}  // namespace nnkl
