// Householder's reduction of several symmetric matrices at once, one in each lane of a vector.
// For a single small matrix, each root and division would wait for the last.
//
// A kernel source includes this file, so it must define no function (see simd/vectors.hpp).
#pragma once

#include <cstdint>

namespace nnkl {

// Every entry of these aligned arrays is `lanes` numbers long. Matrices are row-major.
struct HouseholderArrays {
  std::int64_t dim;
  double* matrix;  // Reflector k is I - tau v v'. Its v is left in row k, right of the diagonal.
  double* taus;
  double* diagonal;
  double* subdiagonal;
  double* vectors;  // one after another
  double* spare;    // dim entries
};

struct HouseholderKernels {
  std::int64_t lanes;
  // From `matrix`, whose entries must be about 1 at most, to the diagonals and the reflectors.
  void (*reduce)(const HouseholderArrays& arrays);
  // Turns `vectors` from those of the tridiagonal form into those of the matrix.
  void (*reflect_back)(const HouseholderArrays& arrays);
};

}  // namespace nnkl
