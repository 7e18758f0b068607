// Samples against the normal law: their covariance, and whether there is more to them.
#pragma once

#include <vector>

#include "models/tiles.hpp"

namespace nnkl {

struct Whitening {
  std::vector<double> matrix;  // multiplies rows from the right
  double log_determinant;
};

// Makes the samples' average covariance the identity, with the axes that are closest to the
// columns.
Whitening fit_whitening(const Stacked& stacked, int threads);

// Whether the third and fourth cumulants are within chance, jointly and in each column.
bool looks_normal(WeightedRows sample);

}  // namespace nnkl
