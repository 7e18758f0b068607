// The loops over all rows, and over all cells of a histogram, that growing a tree repeats.
//
// A kernel source includes this file, so it must define no function (see simd/vectors.hpp).
#pragma once

#include <cstdint>

namespace nnkl {

inline constexpr std::int64_t kWordRows = 64;  // A set of rows has a bit for each.

// A term holds a gradient in its upper 32 bits, and a Hessian in the lower.
struct TreeGrowthKernels {
  using Size = std::int64_t;

  // The rows' terms in whole multiples of 1 / `scale`, from their `residuals`.
  void (*terms)(const float* residuals, const float* weights, float scale, Size count,
                std::uint64_t* terms);
  // Parts a set of rows into those whose bin is at most `last_low`, and the others.
  void (*part_rows)(const std::uint64_t* rows, const std::uint8_t* bins, std::uint8_t last_low,
                    Size words, std::uint64_t* low, std::uint64_t* high);
  // Writes the chi-square of parting `total` into each cell's sum and the rest. Returns the first
  // cell that has the largest.
  Size (*best_split)(const std::uint64_t* cells, Size count, std::uint64_t total, float ridge,
                     float* scores);
};

}  // namespace nnkl
