#pragma once

#include <memory>

#include "rows.hpp"

namespace nnkl {

// Eigen's SelfAdjointEigenSolver for symmetric matrices of one size.
class Eigensolver {
 public:
  virtual ~Eigensolver() = default;

  // Writes the eigenvalues in ascending order and one eigenvector after another. Returns false if
  // it did not converge.
  virtual bool solve(const double* matrix, double* values, double* vectors) = 0;
};

std::unique_ptr<Eigensolver> make_eigensolver(Int dim);

}  // namespace nnkl
