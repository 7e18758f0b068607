// The SIMD inner loops, as a table of functions per instruction set. They only ever compute
// float32 lower bounds of distances; Query::offer decides.
//
// kernels.cpp includes this file, so it must define no function (see simd/vectors.hpp).
#pragma once

#include <cstdint>

namespace nnkl {

inline constexpr int kMaxLanes = 16;
inline constexpr int kMaxGroup = 8;
inline constexpr int kTreeMaxDim = 16;
inline constexpr int kFanOut = 16;

// A query as the tree's kernels see it. Quadratic forms are upper triangles, row by row, with the
// off-diagonal entries doubled.
struct TreeProbe {
  static constexpr int kTriangle = kTreeMaxDim * (kTreeMaxDim + 1) / 2;

  float form[kTriangle];                       // a little less than A
  float inverse_reach[kTreeMaxDim];            // 1 / sqrt((A^-1)_jj)
  float dual_form[kTriangle];                  // a little more than A^-1 scaled to a unit diagonal
  float axes[kTreeMaxDim][kTreeMaxDim];        // the metric's axes, where it is thin
  float axis_sizes[kTreeMaxDim][kTreeMaxDim];  // their absolute values
  int axis_count;
};

// Both write one lower bound per lane, and return a bit for each that is within the threshold.
// `point` is the query, relative to the same origin as the data.
struct TreeKernels {
  // `boxes` is [low, high][column][child].
  std::uint64_t (*box_bounds)(const TreeProbe& probe, const float* point, const float* boxes,
                              float threshold, float* bounds);
  // `leaf` is [column][row], for `size` rows: a multiple of kMaxLanes, up to 64.
  std::uint64_t (*row_bounds)(const TreeProbe& probe, const float* point, const float* leaf,
                              int size, float threshold, float* bounds);
};

struct SearchKernels {
  int lanes;
  int panel;  // rows that the scan stores together, as [term][row]
  int group;  // queries that it stores together, as [term][query]

  // Expands one panel of coordinates z into the terms z_i z_j (j >= i), then z_i.
  void (*monomials)(const float* coordinates, std::int64_t dim, float* terms);
  // Dot products of one group with `panels` panels, as values[query][row]. minima[query][lane]
  // gets the smallest value of each lane, NaN aside.
  void (*products)(const float* coefficients, const float* terms, std::int64_t term_count,
                   int panels, float* values, float* minima);
  // Lists the positions whose value is not above the threshold, and returns how many there are.
  int (*select)(const float* values, int count, float threshold, int* positions);
  // The smallest of `lanes` values.
  float (*smallest)(const float* values);
  TreeKernels (*tree)(int dim, bool euclidean);
};

}  // namespace nnkl
