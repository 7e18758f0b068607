#pragma once

#include <cstdint>

namespace nnkl {

using Int = std::int64_t;

// Stands where a row number is expected and there is none.
inline constexpr Int kNoRow = -1;

// A view of a row-major matrix with one observation a row.
struct Rows {
  const double* data;
  Int count;
  Int dim;

  const double* operator[](Int row) const { return data + row * dim; }
};

constexpr Int ceil_div(Int value, Int step) { return (value + step - 1) / step; }
constexpr Int round_up(Int value, Int step) { return ceil_div(value, step) * step; }

}  // namespace nnkl
