// Where each value of a column stands among the others.
#pragma once

#include <span>

namespace nnkl {

// For each of the finite values, the total weight of the lower ones and that of the equal ones,
// itself included. Null `weights` are all 1.
void rank_masses(std::span<const double> values, const double* weights, double* below,
                 double* equal);

}  // namespace nnkl
