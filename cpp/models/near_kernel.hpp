// The nearest few among a small set of rows, by brute force and without a branch.
//
// A row's number replaces the last bits of its squared distance, so that one float32 sorts both.
// Distances that agree to 3 digits therefore tie. One more row is kept than is needed, so that the
// caller can settle such ties, all but always.
//
// near_kernel.cpp includes this file, so it must define no function (see simd/vectors.hpp).
#pragma once

#include <cstdint>

namespace nnkl {

inline constexpr int kNearQueries = 16, kNearKept = 12;
inline constexpr std::uint32_t kNearRows = 8192;  // at most
inline constexpr float kNearFloor = 1e-20f;       // added to all, so that none is subnormal

// `queries` is dim x kNearQueries, and `rows` is count x dim. Writes kNearKept x kNearQueries
// packed distances, nearest first.
using NearKernel = void(const float* queries, const float* rows, std::int64_t count,
                        std::int64_t dim, std::uint32_t* packed);

}  // namespace nnkl
