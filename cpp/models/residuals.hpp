// Three cheap signs that a logistic regression has missed something.
#pragma once

#include <vector>

#include "models/learner.hpp"

namespace nnkl {

struct FittedLogits {
  Scores scores;
  const double *labels, *weights, *logits;
};

struct ResidualSigns {
  // How far the residuals of neighbours agree, in standard deviations. It sees any shape, but only
  // in few dimensions.
  double agreement = 0;
  // The largest chi-square of the residuals over the four quadrants of two columns: thresholds.
  double quadrants = 0;
  // The largest chi-square of a product of three columns, none of which need matter alone.
  double product = 0;
  bool has_failed = false;     // whether any of the three is beyond chance
  std::vector<Int> columns{};  // of the product, if that is
};

// Many rows are thinned by position, so they should come in an order of their values.
ResidualSigns check_residuals(const FittedLogits& fit, int threads);

}  // namespace nnkl
