#pragma once

#include <cstdint>
#include <span>

#include "rows.hpp"

namespace nnkl {

// A row-major table in which each value is replaced by the number of its bin.
//
// A column with `sizes[column]` bins has two more codes: that number itself for a missing value,
// and the next for a value that no condition selects, such as a rare level.
struct Codes {
  static constexpr Int kExtraCodes = 2;

  const std::uint8_t* data;
  Int count;
  std::span<const Int> sizes;

  Int dim() const { return std::ssize(sizes); }
  const std::uint8_t* operator[](Int row) const { return data + row * dim(); }
};

}  // namespace nnkl
