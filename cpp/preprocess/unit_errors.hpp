// The errors of weighted means, summed within units of dependence, from which design effects come.
#pragma once

#include <span>

#include "rows.hpp"

namespace nnkl {

// The features are the `dim` columns of the row-major `scores`, and then their squares. A row's
// error is its mass times its distance from the feature's mean. `by_unit`, shaped (units,
// features), gains the errors of each unit's rows, and `squares` each feature's squared errors.
void add_unit_errors(const float* scores, Int dim, const double* masses, std::span<const Int> units,
                     double* by_unit, double* squares);

}  // namespace nnkl
