#pragma once

#include <memory>

#include "rows.hpp"

namespace nnkl {

// Eigen's SelfAdjointEigenSolver, for many symmetric matrices of one size. They are taken a few at
// a time: `put` them in their slots, `solve`, and `take` the results.
class Eigensolver {
 public:
  explicit Eigensolver(Int dim);
  ~Eigensolver();

  static Int slots();

  void put(Int slot, const double* matrix);
  void solve();
  // Writes the eigenvalues in ascending order, up to a positive factor, and one eigenvector after
  // another. Returns false if the slot was empty, or its matrix zero or not finite.
  bool take(Int slot, double* values, double* vectors);

 private:
  struct State;  // keeps Eigen's headers out of the rest of the core
  std::unique_ptr<State> state_;
};

// The same for a single matrix, whose eigenvalues keep their scale.
bool solve_eigenproblem(Int dim, const double* matrix, double* values, double* vectors);

}  // namespace nnkl
