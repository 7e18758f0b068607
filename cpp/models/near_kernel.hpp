// The nearest few among a small set of rows, for several queries at once.
//
// Rows come in leaves of neighbours, and so do the queries. The search starts at their own leaf,
// and passes over any whose box is too far from them all. Within a leaf it takes no branch.
//
// A row's place replaces the last bits of its squared distance, so that one float32 sorts both.
// Distances that agree to 3 digits therefore tie. One more row is kept than is needed, so that the
// caller can settle such ties, all but always.
//
// near_kernel.cpp includes this file, so it must define no function (see simd/vectors.hpp).
#pragma once

#include <cstdint>

namespace nnkl {

inline constexpr int kNearQueries = 16, kNearKept = 12, kNearLeaf = 16;
inline constexpr std::uint32_t kNearRows = 8192;  // at most
inline constexpr float kNearFloor = 1e-20f;       // added to all, so that none is subnormal

struct NearLeaves {
  const float* rows;   // leaves x kNearLeaf x dim; the last leaf is padded with far rows
  const float* boxes;  // leaves x dim x 2: the lowest and highest value
  std::int64_t leaves, dim;
};

// `queries` is dim x kNearQueries. Writes kNearKept x kNearQueries packed distances, nearest first.
using NearKernel = void(const NearLeaves& leaves, const float* queries, std::int64_t own_leaf,
                        std::uint32_t* packed);

}  // namespace nnkl
