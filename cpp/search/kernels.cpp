// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "search/kernels.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

// The scan keeps kGroup x kVectors sums in registers, with room left for their operands.
constexpr int kGroup = kLanes == 16 ? 8 : 4;
constexpr int kVectors = kLanes == 4 ? 2 : 3;
constexpr int kPanel = kLanes * kVectors;

// A bit for each lane that is NaN or not above the threshold.
std::uint64_t within(Floats v, float threshold) { return not_above(v, broadcast(threshold)); }

Floats positive_part(Floats v) { return greater(v, Floats{}); }  // 0 for NaN
Floats magnitude(Floats v) { return greater(v, -v); }

// ---- The scan ----

void monomials(const float* coordinates, std::int64_t dim, float* terms) {
  for (std::int64_t i = 0; i < dim; ++i) {
    for (std::int64_t j = i; j < dim; ++j, terms += kPanel) {
      for (int at = 0; at < kPanel; at += kLanes) {
        store(terms + at,
              load(coordinates + i * kPanel + at) * load(coordinates + j * kPanel + at));
      }
    }
  }
  for (std::int64_t at = 0; at < dim * kPanel; at += kLanes) {
    store(terms + at, load(coordinates + at));
  }
}

void products(const float* coefficients, const float* terms, std::int64_t term_count, int panels,
              float* values, float* minima) {
  for (int q = 0; q < kGroup; ++q) store(minima + q * kLanes, broadcast(__builtin_inff()));
  for (int panel = 0; panel < panels; ++panel) {
    Floats sums[kGroup][kVectors] = {};
    const float* coefficient = coefficients;
    std::int64_t left = term_count;
    do {
      Floats term[kVectors];
      NNKLCPP_UNROLL for (int v = 0; v < kVectors; ++v) term[v] = load(terms + v * kLanes);
      NNKLCPP_UNROLL for (int q = 0; q < kGroup; ++q) {
        NNKLCPP_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] += coefficient[q] * term[v];
      }
      terms += kPanel;
      coefficient += kGroup;
    } while (--left);
    NNKLCPP_UNROLL for (int q = 0; q < kGroup; ++q) {
      Floats least = load(minima + q * kLanes);
      NNKLCPP_UNROLL for (int v = 0; v < kVectors; ++v) {
        store(values + (q * panels + panel) * kPanel + v * kLanes, sums[q][v]);
        least = lesser(sums[q][v], least);
      }
      store(minima + q * kLanes, least);
    }
  }
}

int select(const float* values, int count, float threshold, int* positions) {
  int found = 0;
  for (int first = 0; first < count; first += kPanel) {
    std::uint64_t bits = 0;
    for (int at = 0; at < kPanel; at += kLanes) {
      bits |= within(load(values + first + at), threshold) << at;
    }
    for (; bits; bits &= bits - 1) positions[found++] = first + __builtin_ctzll(bits);
  }
  return found;
}

float smallest(const float* values) {
  typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
  const Four* fours = reinterpret_cast<const Four*>(values);
  Four least = fours[0];
  for (int i = 1; i < kLanes / 4; ++i) least = fours[i] < least ? fours[i] : least;
  const float a = least[0] < least[1] ? least[0] : least[1];
  const float b = least[2] < least[3] ? least[2] : least[3];
  return a < b ? a : b;
}

// ---- The tree ----

template <int Dim>
[[gnu::always_inline]] inline Floats sum_of_squares(const Floats (&u)[Dim]) {
  Floats total{};
  NNKLCPP_UNROLL for (int j = 0; j < Dim; ++j) total += u[j] * u[j];
  return total;
}

template <int Dim>
[[gnu::always_inline]] inline Floats quadratic_form(const float* form, const Floats (&u)[Dim]) {
  Floats total{};
  NNKLCPP_UNROLL for (int i = 0; i < Dim; ++i) {
    Floats row = *form++ * u[i];
    NNKLCPP_UNROLL for (int j = i + 1; j < Dim; ++j) row += *form++ * u[j];
    total += row * u[i];
  }
  return total;
}

// The distance to the box's shadow on each axis of the metric. Tight where boxes are small beside
// the ellipsoid, which is where the dual bound is loose.
template <int Dim>
[[gnu::always_inline]] inline Floats slab_bound(const TreeProbe& probe, const float* point,
                                                const float* boxes) {
  constexpr float kRounding = 0x1p-22f * (Dim + 4);
  Floats centre[Dim], half[Dim], total{};
  NNKLCPP_UNROLL for (int j = 0; j < Dim; ++j) {
    const Floats low = load(boxes + j * kFanOut) - point[j];
    const Floats high = load(boxes + (Dim + j) * kFanOut) - point[j];
    centre[j] = 0.5f * (low + high);
    half[j] = (0.5f + kRounding) * (high - low) + kRounding * magnitude(centre[j]);
  }
  for (int i = 0; i < probe.axis_count; ++i) {
    Floats along{}, shadow{};
    NNKLCPP_UNROLL for (int j = 0; j < Dim; ++j) {
      along += probe.axes[i][j] * centre[j];
      shadow += probe.axis_sizes[i][j] * half[j];
    }
    const Floats gap = positive_part(magnitude(along) - shadow);
    total += gap * gap;
  }
  return total;
}

// For any u, Cauchy-Schwarz gives d'Ad >= (u'd)^2 / u'A^-1 u. With u along the gap from the query
// to a box, no d in the box has a smaller u'd than the gap itself.
template <int Dim, bool Euclidean>
std::uint64_t box_bounds(const TreeProbe& probe, const float* point, const float* boxes,
                         float threshold, float* bounds) {
  std::uint64_t bits = 0;
  for (int at = 0; at < kFanOut; at += kLanes) {
    Floats gap[Dim];
    NNKLCPP_UNROLL for (int j = 0; j < Dim; ++j) {
      gap[j] = positive_part(load(boxes + j * kFanOut + at) - point[j]) -
               positive_part(point[j] - load(boxes + (Dim + j) * kFanOut + at));
      if constexpr (!Euclidean) gap[j] *= probe.inverse_reach[j];
    }
    Floats bound = sum_of_squares(gap);
    if constexpr (!Euclidean) {
      bound *= bound / (quadratic_form(probe.dual_form, gap) + 0x1p-100f);
      if (probe.axis_count && within(bound, threshold)) {
        bound = greater(slab_bound<Dim>(probe, point, boxes + at), bound);
      }
    }
    store(bounds + at, bound);
    bits |= within(bound, threshold) << at;
  }
  return bits;
}

template <int Dim, bool Euclidean>
std::uint64_t row_bounds(const TreeProbe& probe, const float* point, const float* leaf, int size,
                         float threshold, float* bounds) {
  std::uint64_t bits = 0;
  for (int at = 0; at < size; at += kLanes) {
    Floats step[Dim];
    NNKLCPP_UNROLL for (int j = 0; j < Dim; ++j) step[j] = load(leaf + j * size + at) - point[j];
    const Floats bound =
        positive_part(Euclidean ? sum_of_squares(step) : quadratic_form(probe.form, step));
    store(bounds + at, bound);
    bits |= within(bound, threshold) << at;
  }
  return bits;
}

template <int Dim = 1>
TreeKernels tree(int dim, bool euclidean) {
  if constexpr (Dim < kTreeMaxDim) {
    if (dim > Dim) return tree<Dim + 1>(dim, euclidean);
  }
  if (euclidean) return {box_bounds<Dim, true>, row_bounds<Dim, true>};
  return {box_bounds<Dim, false>, row_bounds<Dim, false>};
}

}  // namespace

extern const SearchKernels kSearch{kLanes,   kPanel, kGroup,   monomials,
                                   products, select, smallest, tree};

}  // namespace nnkl::NNKLCPP_ISA
