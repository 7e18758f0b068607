// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "models/near_kernel.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

constexpr int kTogether = 4;  // rows whose sums do not wait for each other

// Each lane serves one query. Positive floats sort as their bits do.
using Bits = Int32s;

template <int Rows>
[[gnu::always_inline]] inline void offer(const float* queries, const float* rows, int first,
                                         std::int64_t dim, Bits (&kept)[kNearKept]) {
  Floats squared[Rows];
  NNKLCPP_UNROLL
  for (int i = 0; i < Rows; ++i) squared[i] = kNearFloor - Floats{};
  for (std::int64_t j = 0; j < dim; ++j) {
    const Floats own = load(queries + j * kNearQueries);
    NNKLCPP_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Floats step = own - rows[(first + i) * dim + j];
      squared[i] += step * step;
    }
  }
  NNKLCPP_UNROLL
  for (int i = 0; i < Rows; ++i) {
    Bits rest = ((Bits)squared[i] & -int{kNearRows}) | (first + i);
    NNKLCPP_UNROLL
    for (int order = 0; order < kNearKept; ++order) {
      const Bits held = kept[order];
      kept[order] = rest < held ? rest : held;
      rest = rest > held ? rest : held;
    }
  }
}

}  // namespace

void find_near(const float* queries, const float* rows, std::int64_t count, std::int64_t dim,
               std::uint32_t* packed) {
  for (int lane = 0; lane < kNearQueries; lane += kLanes) {
    Bits kept[kNearKept];
    for (int order = 0; order < kNearKept; ++order) kept[order] = INT32_MAX - Bits{};
    int row = 0;
    for (; row + kTogether <= count; row += kTogether) {
      offer<kTogether>(queries + lane, rows, row, dim, kept);
    }
    for (; row < count; ++row) offer<1>(queries + lane, rows, row, dim, kept);
    for (int order = 0; order < kNearKept; ++order) {
      store(packed + order * kNearQueries + lane, (Vector<std::uint32_t>)kept[order]);
    }
  }
}

}  // namespace nnkl::NNKLCPP_ISA
