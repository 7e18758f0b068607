// What the scan and the tree share to work in float32 without ever losing a neighbour.
#pragma once

#include <cmath>
#include <limits>
#include <new>
#include <vector>

#include "rows.hpp"

namespace nnkl {

inline constexpr double kRoundoff = 0x1p-24;
// Scaled coordinates up to this size cannot overflow a quadratic form.
inline constexpr double kFilterRange = 0x1p40;
// Within that range, more than all that underflow can lose.
inline constexpr double kUnderflowSlack = 0x1p-70;

// A coordinate out of range becomes NaN, and the kernels discard nothing on account of a NaN.
inline float to_coordinate(double value) {
  return std::abs(value) <= kFilterRange ? static_cast<float>(value)
                                         : std::numeric_limits<float>::quiet_NaN();
}

// A float that is not below `value`; infinity for NaN.
inline float to_threshold(double value) {
  return std::abs(value) < 0x1p120 ? static_cast<float>(value + std::abs(value) * 2 * kRoundoff)
                                   : std::numeric_limits<float>::infinity();
}

// Where the bulk of a sample lies. It only affects speed, so a few rows decide it.
struct Bulk {
  explicit Bulk(Rows rows);

  std::vector<double> centre;
  std::vector<double> spread;
  double scale;  // the power of two that brings the widest column to about 1
};

// Aligned, so that no vector load straddles two cache lines.
template <class T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  CacheLineAllocator() = default;
  template <class U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>&) {}

  T* allocate(std::size_t n) { return static_cast<T*>(::operator new(n * sizeof(T), kAlignment)); }
  void deallocate(T* memory, std::size_t) { ::operator delete(memory, kAlignment); }
  bool operator==(const CacheLineAllocator&) const = default;
};

using AlignedFloats = std::vector<float, CacheLineAllocator<float>>;

}  // namespace nnkl
