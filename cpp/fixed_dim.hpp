#pragma once

#include <type_traits>

#include "rows.hpp"

namespace nnkl {

// Calls body(dim), with a small `dim` as a compile-time constant. Loops over a few columns cost
// more in branches than in arithmetic until the compiler can unroll them.
template <Int Candidate = 1, class Body>
decltype(auto) with_fixed_dim(Int dim, const Body& body) {
  if constexpr (Candidate > 10) {
    return body(dim);
  } else {
    if (dim == Candidate) return body(std::integral_constant<Int, Candidate>{});
    return with_fixed_dim<Candidate + 1>(dim, body);
  }
}

}  // namespace nnkl
