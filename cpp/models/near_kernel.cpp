// Compiled once per instruction set, and so without library code. Each lane serves one query.
#include "models/near_kernel.hpp"

#define NNKLCPP_UNROLL _Pragma("GCC unroll 16")

namespace nnkl::NNKLCPP_ISA {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
constexpr int kTogether = 4;  // rows whose sums do not wait for each other

typedef float Floats __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
// Positive floats sort as their bits do.
typedef std::int32_t Bits __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

template <int Rows>
[[gnu::always_inline]] inline void offer(const float* queries, const float* rows, int first,
                                         std::int64_t dim, Bits (&kept)[kNearKept]) {
  Floats squared[Rows];
  NNKLCPP_UNROLL
  for (int i = 0; i < Rows; ++i) squared[i] = kNearFloor - Floats{};
  for (std::int64_t j = 0; j < dim; ++j) {
    const Floats own = *reinterpret_cast<const Floats*>(queries + j * kNearQueries);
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
      *reinterpret_cast<Bits*>(packed + order * kNearQueries + lane) = kept[order];
    }
  }
}

}  // namespace nnkl::NNKLCPP_ISA
