#pragma once

#include <vector>

#include "rows.hpp"

namespace nnkl {

// A Mahalanobis metric A (Eq. 22), scaled so that its largest eigenvalue is 1.
class Metric {
 public:
  // Smaller eigenvalues are the eigensolver's rounding noise. The search's error bounds count on
  // this floor.
  static constexpr double kSmallestEigenvalue = 1e-14;

  // `vectors` holds one orthonormal eigenvector after another; `values` lie between the floor
  // and 1.
  void assign(Int dim, const double* values, const double* vectors);

  double squared_distance(const double* a, const double* b) const;

  double eigenvalue(Int i) const { return storage_[i]; }
  // Eigenvector i times the root of its eigenvalue; A is the sum of these axes' outer products.
  const double* axis(Int i) const { return &storage_[(3 + i) * dim_]; }
  // Row i of A.
  const double* row(Int i) const { return &storage_[(3 + dim_ + i) * dim_]; }
  // The length of a unit step along column j.
  double unit_length(Int j) const { return storage_[dim_ + j]; }
  // Weights g such that |u|'|A||u| <= sum of g_j u_j^2 for all u. That form bounds the rounding
  // error of u'Au, so a filter becomes a lower bound when it takes a multiple of g off A's
  // diagonal.
  double rounding_weight(Int j) const { return storage_[2 * dim_ + j]; }

 private:
  Int dim_ = 0;
  std::vector<double> storage_;
};

// The distance that decides: float64, from differences, in a fixed order. Null means Euclidean.
inline double squared_distance(const double* a, const double* b, Int dim, const Metric* metric) {
  if (metric) return metric->squared_distance(a, b);
  double total = 0;
  for (Int j = 0; j < dim; ++j) total += (a[j] - b[j]) * (a[j] - b[j]);
  return total;
}

}  // namespace nnkl
