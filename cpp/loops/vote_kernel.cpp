// Compiled once per instruction set, under the same rules as search/kernels.cpp.
#include "loops/vote_kernel.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace nnkl::NNKLCPP_ISA {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
constexpr int kVectors = kVoteTile / kLanes;

typedef float Floats __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
typedef std::int32_t Counts __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

#if defined(__AVX512F__)
Floats lesser(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, a, b); }
Floats greater(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, a, b); }
bool any_below(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
#elif defined(__AVX2__)
Floats lesser(Floats a, Floats b) { return _mm256_min_ps(a, b); }
Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
bool any_below(Floats a, Floats b) { return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)); }
#elif defined(__SSE2__)
Floats lesser(Floats a, Floats b) { return _mm_min_ps(a, b); }
Floats greater(Floats a, Floats b) { return _mm_max_ps(a, b); }
bool any_below(Floats a, Floats b) { return _mm_movemask_ps(_mm_cmplt_ps(a, b)); }
#else
Floats lesser(Floats a, Floats b) { return a < b ? a : b; }
Floats greater(Floats a, Floats b) { return a > b ? a : b; }
bool any_below(Floats a, Floats b) {
#ifdef __aarch64__
  return vmaxvq_u32(vcltq_f32(a, b));
#else
  return a[0] < b[0] || a[1] < b[1] || a[2] < b[2] || a[3] < b[3];
#endif
}
#endif

// Each lane of `least` stays sorted, and loses its largest entry.
void insert(Floats squared, Floats* least, std::int64_t k) {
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
void count_lanes(const Walk& walk, const Floats* columns, Counts& voters, Counts& own_class) {
  const auto [visits, visit_count, row, k, scratch] = walk;
  Floats* least = reinterpret_cast<Floats*>(scratch);
  Floats* distances = least + k;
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
    count_lanes(walk, reinterpret_cast<const Floats*>(columns) + v,
                reinterpret_cast<Counts*>(voters)[v], reinterpret_cast<Counts*>(own_class)[v]);
  }
}

}  // namespace nnkl::NNKLCPP_ISA
