// The classes of each row's nearest neighbours, for every candidate column at once.
//
// A squared distance is that over the chosen columns plus one more square. So the other rows are
// sorted once by the first part, and each candidate walks that order only until the first part
// alone is too long. Candidates lie side by side in SIMD lanes. Only counts come out, so float32
// will do: it can move nothing but a row that is on the rim to seven digits.
#pragma once

#include <cstdint>
#include <span>

#include "loops/vote_kernel.hpp"
#include "rows.hpp"
#include "simd/dispatch.hpp"

namespace nnkl {

struct Ballot {
  Rows chosen;              // [observation][column]; it may have no columns yet
  const float* candidates;  // [tile][observation][kVoteTile]
  Int tiles;
  const Int* classes;  // [observation]
  const Int* units;    // [observation], or null if each is its own; none votes within its unit
  Int k;
};

// For each of `rows` and each candidate, counts the rows of other units that are no further than
// the k-th nearest (`voters`, more than k where distances tie), and those of them in the row's own
// class.
void count_votes(const Ballot& ballot, std::span<const Int> rows, std::int32_t* voters,
                 std::int32_t* own_class, const InstructionSet& instructions, int threads);

}  // namespace nnkl
