// The vectors of the instruction set that a kernel source is being compiled for.
//
// The linker keeps one copy of an inline function, whatever instruction set it was compiled for. So
// kernel sources use no library code, and all that they define but their entry points stands in an
// anonymous namespace. That includes this file, which only they may include.
#pragma once

#include <cstdint>

#ifdef __SSE2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define NNKLCPP_UNROLL _Pragma("GCC unroll 16")

namespace nnkl::NNKLCPP_ISA {
namespace {

using Size = std::int64_t;

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T, int Lanes>
struct Pack {
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));
  typedef T Unaligned __attribute__((vector_size(Lanes * sizeof(T)), aligned(4), may_alias));
};

template <class T>
constexpr int kLanesOf = kVectorBytes / sizeof(T);
constexpr int kLanes = kLanesOf<float>;

template <class T>
using Vector = typename Pack<T, kLanesOf<T>>::Type;
using Doubles = Vector<double>;
using Floats = Vector<float>;
using Int32s = Vector<std::int32_t>;

// As many values as a vector of T holds.
template <class T, class Stored>
Vector<T> load_as(const Stored* from) {
  const auto* stored = reinterpret_cast<const typename Pack<Stored, kLanesOf<T>>::Unaligned*>(from);
  return __builtin_convertvector(*stored, Vector<T>);
}

template <class T>
Vector<T> load(const T* from) {
  return load_as<T>(from);
}

template <class T>
void store(T* to, Vector<T> value) {
  *reinterpret_cast<typename Pack<T, kLanesOf<T>>::Unaligned*>(to) = value;
}

template <class T>
Vector<T> broadcast(T value) {
  return value - Vector<T>{};
}

// `lesser` and `greater` give their second argument where either is NaN, as x86 does.
// `not_above` gives a bit for each lane in which a is NaN, b is NaN, or a <= b.
#if defined(__AVX512F__)
inline Floats lesser(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, a, b); }
inline Floats greater(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, a, b); }
inline std::uint64_t not_above(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_NGT_UQ); }
#elif defined(__AVX2__)
inline Floats lesser(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline std::uint64_t not_above(Floats a, Floats b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NGT_UQ));
}
#elif defined(__SSE2__)
inline Floats lesser(Floats a, Floats b) { return _mm_min_ps(a, b); }
inline Floats greater(Floats a, Floats b) { return _mm_max_ps(a, b); }
inline std::uint64_t not_above(Floats a, Floats b) { return _mm_movemask_ps(_mm_cmpngt_ps(a, b)); }
#else
inline Floats lesser(Floats a, Floats b) { return a < b ? a : b; }
inline Floats greater(Floats a, Floats b) { return a > b ? a : b; }
inline std::uint64_t not_above(Floats a, Floats b) {
#ifdef __aarch64__
  return vaddvq_u32(vbicq_u32(uint32x4_t{1, 2, 4, 8}, vcgtq_f32(a, b)));
#else
  std::uint64_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= std::uint64_t{!(a[lane] > b[lane])} << lane;
  return bits;
#endif
}
#endif

}  // namespace
}  // namespace nnkl::NNKLCPP_ISA
