// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "models/near_kernel.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

constexpr int kTogether = 8;  // rows whose sums do not wait for each other
constexpr int kBlock = 64;    // rows that are measured before any of them is inserted

// Each lane serves one query. Positive floats sort as their bits do.
using Bits = Int32s;

// Adds to `waiting` the packed distances of those rows that some query would keep.
template <int Rows>
[[gnu::always_inline]] inline Bits* measure(const float* queries, const float* rows, int first,
                                            Size dim, Floats farthest, Bits* waiting) {
  Floats squared[Rows];
  NNKLCPP_UNROLL
  for (int i = 0; i < Rows; ++i) squared[i] = broadcast(kNearFloor);
  for (Size j = 0; j < dim; ++j) {
    const Floats query = load(queries + j * kNearQueries);
    NNKLCPP_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Floats step = query - rows[(first + i) * dim + j];
      squared[i] += step * step;
    }
  }
  NNKLCPP_UNROLL
  for (int i = 0; i < Rows; ++i) {
    *waiting = ((Bits)squared[i] & -int{kNearRows}) | (first + i);
    waiting += not_above(squared[i], farthest) != 0;
  }
  return waiting;
}

// Keeps each lane's least values, in order.
void insert(const Bits* waiting, const Bits* end, Bits* __restrict kept) {
  Bits least[kNearKept];  // in registers
  NNKLCPP_UNROLL
  for (int order = 0; order < kNearKept; ++order) least[order] = kept[order];
  for (; waiting != end; ++waiting) {
    Bits rest = *waiting;
    NNKLCPP_UNROLL
    for (int order = 0; order < kNearKept; ++order) {
      const Bits held = least[order];
      least[order] = rest < held ? rest : held;
      rest = rest > held ? rest : held;
    }
  }
  NNKLCPP_UNROLL
  for (int order = 0; order < kNearKept; ++order) kept[order] = least[order];
}

}  // namespace

void find_near(const float* queries, const float* rows, std::int64_t count, std::int64_t dim,
               std::uint32_t* packed) {
  for (int lane = 0; lane < kNearQueries; lane += kLanes) {
    Bits kept[kNearKept];
    for (int order = 0; order < kNearKept; ++order) kept[order] = INT32_MAX - Bits{};
    for (int row = 0; row < count;) {
      const Size end = row + kBlock < count ? row + kBlock : count;
      // At first this is a NaN, which turns nothing away.
      const Floats farthest = (Floats)(kept[kNearKept - 1] | int{kNearRows - 1});
      Bits waiting[kBlock];
      Bits* last = waiting;
      for (; row + kTogether <= end; row += kTogether) {
        last = measure<kTogether>(queries + lane, rows, row, dim, farthest, last);
      }
      for (; row < end; ++row) last = measure<1>(queries + lane, rows, row, dim, farthest, last);
      insert(waiting, last, kept);
    }
    for (int order = 0; order < kNearKept; ++order) {
      store(packed + order * kNearQueries + lane, (Vector<std::uint32_t>)kept[order]);
    }
  }
}

}  // namespace nnkl::NNKLCPP_ISA
