#pragma once

#include <memory>

#include "rows.hpp"

namespace nnkl {

// Eigen's SelfAdjointEigenSolver, for many symmetric matrices of one size.
class Eigensolver {
 public:
  explicit Eigensolver(Int dim);
  ~Eigensolver();

  // Overwrites `matrix`, and writes the eigenvalues in ascending order, up to a positive factor,
  // and one eigenvector after another. Returns false if it fails.
  bool solve(double* matrix, double* values, double* vectors);

 private:
  struct State;  // keeps Eigen's headers out of the rest of the core
  std::unique_ptr<State> state_;
};

}  // namespace nnkl
