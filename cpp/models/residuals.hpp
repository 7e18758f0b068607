// Three cheap signs that a logistic regression has missed something.
#pragma once

#include <span>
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
  bool has_failed = false;        // whether any of the three is beyond chance
  std::vector<Int> columns{};     // of the product, if that is
  std::vector<Int> neighbours{};  // what `residual_agreement` takes
};

inline constexpr Int kNeighbours = 10;

// The agreement for other logits of the same rows, without a new search. Each of some rows is
// followed by its kNeighbours nearest, with kNoRow in place of any that is left out.
double residual_agreement(const FittedLogits& fit, std::span<const Int> neighbours);

// Many rows are thinned by position, so they should come in an order of their values.
ResidualSigns check_residuals(const FittedLogits& fit, int threads);

}  // namespace nnkl
