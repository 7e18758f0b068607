// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "models/near_kernel.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

constexpr int kTogether = 8;  // rows whose sums do not wait for each other

// Each lane serves one query. Positive floats sort as their bits do.
using Bits = Int32s;

bool is_within_reach(const float* queries, const float* box, Size dim, Floats farthest) {
  Floats squared{};
  for (Size j = 0; j < dim; ++j) {
    const Floats query = load(queries + j * kNearQueries);
    const Floats nearest = lesser(greater(query, broadcast(box[2 * j])), broadcast(box[2 * j + 1]));
    squared += (query - nearest) * (query - nearest);
  }
  return not_above(squared, farthest);
}

// Adds to `waiting` the packed distances of those rows that some query would keep.
[[gnu::always_inline]] inline Bits* measure(const float* queries, const float* rows, int first,
                                            Size dim, Floats farthest, Bits* waiting) {
  Floats squared[kTogether];
  NNKLCPP_UNROLL
  for (int i = 0; i < kTogether; ++i) squared[i] = broadcast(kNearFloor);
  for (Size j = 0; j < dim; ++j) {
    const Floats query = load(queries + j * kNearQueries);
    NNKLCPP_UNROLL
    for (int i = 0; i < kTogether; ++i) {
      const Floats step = query - rows[(first + i) * dim + j];
      squared[i] += step * step;
    }
  }
  NNKLCPP_UNROLL
  for (int i = 0; i < kTogether; ++i) {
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

void find_near(const NearLeaves& near, const float* queries, std::int64_t own_leaf,
               std::uint32_t* packed) {
  const auto [rows, boxes, leaves, dim] = near;
  for (int lane = 0; lane < kNearQueries; lane += kLanes) {
    Bits kept[kNearKept];
    for (int order = 0; order < kNearKept; ++order) kept[order] = INT32_MAX - Bits{};
    // Leaves whose numbers share more leading bits were parted later, and so lie nearer.
    for (Size step = 0; step < 2 * leaves; ++step) {
      const Size leaf = own_leaf ^ step;
      if (leaf >= leaves) continue;
      // At first this is a NaN, which turns nothing away.
      const Floats farthest = (Floats)(kept[kNearKept - 1] | int{kNearRows - 1});
      if (!is_within_reach(queries + lane, boxes + leaf * dim * 2, dim, farthest)) continue;
      Bits waiting[kNearLeaf];
      Bits* last = waiting;
      for (int row = 0; row < kNearLeaf; row += kTogether) {
        last = measure(queries + lane, rows, leaf * kNearLeaf + row, dim, farthest, last);
      }
      if (last != waiting) insert(waiting, last, kept);
    }
    for (int order = 0; order < kNearKept; ++order) {
      store(packed + order * kNearQueries + lane, (Vector<std::uint32_t>)kept[order]);
    }
  }
}

}  // namespace nnkl::NNKLCPP_ISA
