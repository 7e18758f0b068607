// The inner loop of count_votes, once per instruction set. All of them give the same counts.
//
// A kernel source includes this file, so it must define no function (see simd/vectors.hpp).
#pragma once

#include <cstdint>

namespace nnkl {

inline constexpr int kVoteTile = 16;

// Another row, as seen from the one that is voted on.
struct Visit {
  float squared;        // over the chosen columns
  std::int32_t agrees;  // 1 if it is of the same class, else 0
  std::int64_t row;
};

struct Walk {
  const Visit* visits;  // nearest first
  std::int64_t visit_count;
  std::int64_t row;
  std::int64_t k;
  float* scratch;  // [k + visit_count][kVoteTile]
};

// `columns` is [observation][kVoteTile], and each output has kVoteTile counts.
using VoteKernel = void(const Walk& walk, const float* columns, std::int32_t* voters,
                        std::int32_t* own_class);

}  // namespace nnkl
