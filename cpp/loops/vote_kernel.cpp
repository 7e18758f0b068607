// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "loops/vote_kernel.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

constexpr int kVectors = kVoteTile / kLanes;

// Memory that is read as vectors, wherever it lies.
typedef float Lanes __attribute__((vector_size(kVectorBytes), aligned(4), may_alias));
typedef std::int32_t Counts __attribute__((vector_size(kVectorBytes), aligned(4), may_alias));

bool any_below(Floats a, Floats b) { return not_above(b, a) != (1u << kLanes) - 1; }

// Each lane of `least` stays sorted, and loses its largest entry.
void insert(Floats squared, Lanes* least, std::int64_t k) {
  Floats below{};
  for (std::int64_t order = 0; order < k; ++order) {
    const Floats old = least[order];
    least[order] = lesser(greater(below, squared), old);
    below = old;
  }
}

bool is_beyond(float squared, Floats rim) {
  for (int lane = 0; lane < kLanes; ++lane) {
    if (squared <= rim[lane]) return false;
  }
  return true;
}

// One vector's share of a tile, whose rows are kVectors apart.
void count_lanes(const Walk& walk, const Lanes* columns, Counts& voters, Counts& own_class) {
  const auto [visits, visit_count, row, k, scratch] = walk;
  Lanes* least = reinterpret_cast<Lanes*>(scratch);
  Lanes* distances = least + k;
  const Floats point = columns[row * kVectors];
  Floats rim = Floats{} + __builtin_inff(), waiting = rim;
  for (std::int64_t order = 0; order < k; ++order) least[order] = rim;

  std::int64_t visited = 0;
  for (; visited < visit_count; ++visited) {
    const Visit& visit = visits[visited];
    // Walking a little too far does no harm, so this slower test is not made every time.
    if (visited % 16 == 0 && is_beyond(visit.squared, rim)) break;
    const Floats step = columns[visit.row * kVectors] - point;
    const Floats squared = distances[visited] = visit.squared + step * step;
    // An insertion costs as much for one lane as for all, so it waits until some lane has two.
    const Floats second = greater(waiting, squared);
    waiting = lesser(waiting, squared);
    if (any_below(second, rim)) {
      insert(waiting, least, k);
      waiting = second;
      rim = least[k - 1];
    }
  }
  insert(waiting, least, k);
  rim = least[k - 1];

  Counts all{}, own{};
  for (std::int64_t at = 0; at < visited; ++at) {
    const Counts inside = distances[at] <= rim;
    all += inside & 1;
    own += inside & visits[at].agrees;
  }
  voters = all;
  own_class = own;
}

}  // namespace

void count_tile(const Walk& walk, const float* columns, std::int32_t* voters,
                std::int32_t* own_class) {
  for (int v = 0; v < kVectors; ++v) {
    count_lanes(walk, reinterpret_cast<const Lanes*>(columns) + v,
                reinterpret_cast<Counts*>(voters)[v], reinterpret_cast<Counts*>(own_class)[v]);
  }
}

}  // namespace nnkl::NNKLCPP_ISA
