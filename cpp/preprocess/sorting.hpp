// A column in order, and its distinct values.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "rows.hpp"

namespace nnkl {

struct Entry {
  double value;
  Int row;
};

// One distinct value, and how many entries hold it.
struct Run {
  double value;
  Int count;
};

// How many columns of so many rows to work on at once. Each needs up to 32 bytes a row.
inline int column_threads(Int n_rows, int threads) {
  return static_cast<int>(std::min<Int>(threads, (Int{1} << 22) / (n_rows + 1)));
}

// Sorts finite values. The order of equal ones is unspecified.
void sort_entries(std::span<Entry> entries);

std::vector<Run> runs_of(std::span<const Entry> sorted);

// Whether more pairs of rows hold the same value than finite precision explains.
bool exceeds_chance(Int tied_pairs, Int n_rows);

}  // namespace nnkl
