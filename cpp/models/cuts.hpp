// Sharp structure that a smooth regression has missed, found as cuts through pairs of columns.
//
// A cut parts the rows into four quadrants. Unlike a tree, which splits one column at a time, it
// sees an interaction even if neither column matters alone.
#pragma once

#include <array>
#include <vector>

#include "rows.hpp"

namespace nnkl {

// Two columns, and for each the first bin of its upper side.
using Cut = std::array<Int, 4>;

struct Binned {
  const std::uint8_t* bins;  // dim x count, each below `levels`
  Int count;
  Int dim;
  Int levels;
};

// Greedily takes the cut whose quadrants have the largest chi-square, the sum of (sum of
// residuals)^2 / (sum of variances), and takes its fit out of the residuals. Stops after `most`
// cuts, or at a chi-square of no more than `threshold`.
std::vector<Cut> find_cuts(const Binned& rows, const double* residuals, const double* variances,
                           double threshold, Int most);

}  // namespace nnkl
