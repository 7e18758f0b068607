// All that preparation must know of the samples, from one sort of each pooled column.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "rows.hpp"

namespace nnkl {

struct SampleScan {
  // The samples' rows one after another, with rounding noise merged. Empty if there was none.
  std::vector<double> merged;
  std::vector<double> low, high;  // [sample][column]
  std::vector<Int> repeating;     // columns that hold some value twice
  std::vector<Int> tied;          // columns in which some sample has more ties than chance gives
  std::vector<Int> extreme;       // columns whose range is over 1e60 times their least gap
  // For each row, the first that is identical to it. Empty if all rows are distinct.
  std::vector<Int> first_identical;
  // True only if no column needs dropping or rescaling and the samples overlap. False says nothing.
  bool is_regular = false;
};

// The samples have the same columns, some rows each, and finite values.
SampleScan scan_samples(std::span<const Rows> samples, int threads);

// The finaliser of SplitMix64, in which every bit of the result depends on every bit given.
constexpr std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

std::uint64_t hash_row(const double* row, Int dim);

}  // namespace nnkl
