#pragma once

#include <vector>

#include "rows.hpp"

namespace nnkl {

// A fitted density, as a view of its parameters. Every model is a mixture: a Gaussian has one
// component, and the pooled density of JS has those of all the classes.
struct Model {
  Int components;
  Int dim;
  const double* log_weights;  // [component], with the normalising constants
  const double* means;        // [component][column]
  // Gaussian components have precision matrices. Otherwise they are products of Student-t
  // marginals (Eq. 30), with squared scales and degrees of freedom.
  const double* precisions = nullptr;      // [component][column][column]
  const double* squared_scales = nullptr;  // [component][column]
  const double* dfs = nullptr;             // [component][column]

  // Returns log p at the point, and writes the Hessian of p divided by p.
  double evaluate(const double* point, double* hessian, std::vector<double>& scratch) const;
};

}  // namespace nnkl
