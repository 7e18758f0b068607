// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "models/tree_kernel.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

std::uint64_t rounded(float value) {
  const auto whole = static_cast<std::int32_t>(value + __builtin_copysignf(0.5f, value));
  return static_cast<std::uint32_t>(whole);
}

void terms(const float* residuals, const float* weights, float scale, Size count,
           std::uint64_t* out) {
  for (Size row = 0; row < count; ++row) {
    const float gradient = scale * weights[row] * residuals[row];
    const float hessian = __builtin_fabsf(gradient) * (1 - __builtin_fabsf(residuals[row]));
    out[row] = rounded(gradient) << 32 | rounded(hessian);
  }
}

// A bit for each of kWordRows bytes that is at most `limit`.
std::uint64_t at_most(const std::uint8_t* bytes, std::uint8_t limit) {
  std::uint64_t bits = 0;
  for (int first = 0; first < kWordRows; first += 16) {
    Pack<std::uint8_t, 16>::Type values;
    __builtin_memcpy(&values, bytes + first, sizeof values);
    const auto flags = values <= limit;
#ifdef __SSE2__
    bits |= static_cast<std::uint64_t>(_mm_movemask_epi8((__m128i)flags)) << first;
#else
    for (int half = 0; half < 2; ++half) {  // The product's top byte gathers a bit of each.
      const std::uint64_t ones = ((Pack<std::uint64_t, 2>::Type)flags)[half] & 0x0101010101010101;
      bits |= (ones * 0x0102040810204080 >> 56) << (first + 8 * half);
    }
#endif
  }
  return bits;
}

void part_rows(const std::uint64_t* rows, const std::uint8_t* bins, std::uint8_t last_low,
               Size words, std::uint64_t* low, std::uint64_t* high) {
  for (Size word = 0; word < words; ++word) {
    const std::uint64_t is_low = at_most(bins + word * kWordRows, last_low);
    low[word] = rows[word] & is_low;
    high[word] = rows[word] & ~is_low;
  }
}

Size best_split(const std::uint64_t* cells, Size count, std::uint64_t total, float ridge,
                float* scores) {
  std::int32_t best = 0;  // Floats that are not negative compare as their bits do.
  for (Size cell = 0; cell < count; ++cell) {
    const std::uint64_t rest = total - cells[cell];
    const float low = static_cast<std::int32_t>(cells[cell] >> 32);
    const float high = static_cast<std::int32_t>(rest >> 32);
    const float below = static_cast<std::int32_t>(cells[cell]) + ridge;
    const float above = static_cast<std::int32_t>(rest) + ridge;
    scores[cell] = (low * low * above + high * high * below) / (below * above);
    const auto bits = __builtin_bit_cast(std::int32_t, scores[cell]);
    best = bits > best ? bits : best;
  }
  const Floats wanted = broadcast(__builtin_bit_cast(float, best));
  Size cell = 0;
  while (cell + kLanes < count && !not_above(wanted, load(scores + cell))) cell += kLanes;
  while (cell + 1 < count && scores[cell] != wanted[0]) ++cell;
  return cell;
}

}  // namespace

extern const TreeGrowthKernels kTreeGrowth{terms, part_rows, best_split};

}  // namespace nnkl::NNKLCPP_ISA
