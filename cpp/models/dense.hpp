// Dense linear algebra for the fits, as a table of functions per instruction set.
//
// The fits work on tiles: a few hundred observations, stored with one variable a row, so that
// every loop runs along the observations however few the variables are. A tile's `length` is a
// multiple of kDoubles or kFloats, by its type. BLAS would do the products, but its calls cost more
// than these small ones do, and its threads and its rounding are not ours to control.
//
// dense.cpp includes this file, so it must define no function (see simd/vectors.hpp).
#pragma once

#include <cstdint>

namespace nnkl {

inline constexpr std::int64_t kDoubles = 8, kFloats = 16;
inline constexpr std::int64_t kMaxOrders = 12;

// What the regression's features are made of: see `Features` in features.hpp.
struct Basis {
  std::int64_t dim, orders, products;
  const float* curves;        // kMaxOrders x (kMaxOrders + 1)
  const std::int64_t* pairs;  // 2 x products
};

// Matrices are row-major without gaps. Products of two tiles are added to `out`.
struct DenseKernels {
  using Size = std::int64_t;

  // tile (rows x length) = matrix (rows x depth) times `from` (depth x length)
  void (*multiply)(const double* matrix, Size rows, Size depth, const double* from, Size length,
                   double* tile);
  // out (a_rows x b_rows) += a b'. If a is b, only the lower triangle is complete.
  void (*dots)(const double* a, Size a_rows, const double* b, Size b_rows, Size length,
               double* out);
  void (*float_dots)(const float* a, Size a_rows, const float* b, Size b_rows, Size length,
                     double* out);
  // The squared length of matrix times each observation. Entry (i, j) of the matrix must be zero
  // for j > i + depth - rows.
  void (*squared_norms)(const double* matrix, Size rows, Size depth, const double* tile,
                        Size length, double* out);
  void (*float_squared_norms)(const float* matrix, Size rows, Size depth, const float* tile,
                              Size length, float* out);
  // A float32 tile times a vector on either side, in float64. `project` adds to `out`.
  void (*combine)(const double* vector, Size depth, const float* tile, Size length, double* out);
  void (*project)(const double* vector, const float* tile, Size rows, Size length, double* out);

  // Writes the lower triangular V for which V A V' = I. Reads the upper triangle of A, and
  // overwrites it. Both have rows of `stride`, a multiple of kDoubles. No pivot falls below
  // `least`.
  void (*inverse_factor)(double* a, Size size, Size stride, double least, double* v);

  // In place. `exp` saturates beyond +-700, and `log` takes positive normal numbers.
  void (*exp)(double* values, Size length);
  void (*log)(double* values, Size length);
  // Each label, 0 or 1, less its probability, for any `count`. Swapping the labels and the logits'
  // signs changes only its sign, to the last bit.
  void (*residuals)(const float* logits, const float* labels, Size count, float* out);
  // Replaces each value but NaN by the number of `pivots` below it, less the number above it.
  void (*rank_among)(const double* pivots, Size count, double* values, Size length);
  // Turns each observation's logs into shares that sum to its weight. They have 7 digits.
  void (*softmax)(double* tile, Size rows, Size length, const double* weights);
  // From squared distances to each Gaussian component, whose log density is peaks[row] at its mean,
  // to the mixture's log density. That replaces the first row, and has 11 digits.
  void (*log_mixture)(const double* peaks, double* tile, Size rows, Size length);
  // The products of rows i and j <= i, for one i after another.
  void (*monomials)(const double* tile, Size rows, Size length, double* out);
  // Multiplies each observation by its factor.
  void (*scale)(const float* tile, Size rows, Size length, const float* factors, float* out);
  // The features of a tile of normal scores.
  void (*features)(const Basis& basis, const float* scores, Size length, float* out);
};

void check_interrupt();  // as in parallel.hpp, which defines functions

}  // namespace nnkl
