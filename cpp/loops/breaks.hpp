// The likelihood of a break at every step of a series whose noise is a first-order autoregression.
//
// Without a break the mean is a constant, or a line in time. A break adds a step to it, and to a
// line also a change of slope. The noise's coefficient is fitted under each hypothesis, on a grid,
// by restricted likelihood. Whitening turns each fit into least squares, and running sums then give
// all breaks in linear time.
#pragma once

#include "rows.hpp"

namespace nnkl {

struct BreakOptions {
  bool line;
  const double* times;  // of the steps, ascending; only a line uses them
  double max_memory;    // the largest autoregressive coefficient allowed, in [0, 1]
};

// Each holds an entry for every step of every series; the step is the first after the break.
// Entries without two steps on each side are 0.
struct Breaks {
  double* log_ratios;  // the log likelihood ratio of a break to none
  double* gains;       // what the break takes off the plain sum of squares
  double* memories;    // the coefficient fitted with the break
};

// `series` holds one series a row.
void find_breaks(Rows series, const BreakOptions& options, const Breaks& breaks);

}  // namespace nnkl
