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

// How many columns of so many rows to work on at once. Each needs up to 40 bytes a row.
inline int column_threads(Int n_rows, int threads) {
  return static_cast<int>(std::min<Int>(threads, (Int{1} << 22) / (n_rows + 1)));
}

// Sorts finite values, and equal ones by position. It keeps its memory between calls.
class Sorter {
 public:
  // The values' positions in ascending order of value, until the next call.
  std::span<const Int> argsort(std::span<const double> values);
  // Fills `entries` with the values and their positions, in that order.
  void sort(std::span<const double> values, std::vector<Entry>& entries);

 private:
  std::vector<Int> words_, spare_;
};

std::vector<Run> runs_of(std::span<const Entry> sorted);

// Whether more pairs of rows hold the same value than finite precision explains.
bool exceeds_chance(Int tied_pairs, Int n_rows);

}  // namespace nnkl
