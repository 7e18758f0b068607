// Spreads the tied values of a column at random over their cells.
//
// Cells do not overlap and are the same for all samples. Within a cell all samples are then
// uniform, so the ratio of their densities is that of the value's probabilities, and the KL is
// kept. Any widths would do that; these make the density even, which is what neighbours estimate
// best.
#pragma once

#include <cstdint>
#include <vector>

#include "rows.hpp"

namespace nnkl {

// A repeated value's cell. Its ends move apart where a spike needs room, and the values between two
// cells move with them.
struct Cell {
  double low, high;
  double low_moved, high_moved;  // by how much
};

// A seed that also depends on how each value compares with the next row's. One unlucky draw then
// cannot recur in every call, and a change of unit or precision keeps the draws.
std::uint64_t seed_from_order(Rows rows, std::uint64_t seed);

struct Spreading {
  std::uint64_t seed;
  bool every_tie;     // also those few that finite precision explains
  double lone_width;  // of the cell, when there is only one value
};

// Overwrites the column, whose NaN stay as they are. Returns its cells: none if it is left alone.
std::vector<Cell> spread_column(double* rows, Int count, Int dim, Int column, Spreading options);

}  // namespace nnkl
