#include "search/metric.hpp"

#include <algorithm>
#include <cmath>

namespace nnkl {

void Metric::assign(Int dim, const double* values, const double* vectors) {
  dim_ = dim;
  storage_.resize((3 + 2 * dim) * dim);
  double* lengths = &storage_[dim];
  double* weights = lengths + dim;
  double* axes = weights + dim;
  double* matrix = axes + dim * dim;

  std::copy_n(values, dim, storage_.data());
  for (Int i = 0; i < dim; ++i) {
    const double root = std::sqrt(values[i]);
    for (Int j = 0; j < dim; ++j) axes[i * dim + j] = root * vectors[i * dim + j];
  }
  for (Int j = 0; j < dim; ++j) {
    for (Int l = 0; l <= j; ++l) {
      double sum = 0;
      for (Int i = 0; i < dim; ++i) sum += axes[i * dim + j] * axes[i * dim + l];
      matrix[j * dim + l] = matrix[l * dim + j] = sum;
    }
    lengths[j] = std::sqrt(matrix[j * dim + j]);
  }
  // 2|u_j u_l| <= u_j^2 t_j / t_l + u_l^2 t_l / t_j. With the unit lengths as t, the bound does not
  // depend on the columns' units.
  std::fill_n(weights, dim, 0.0);
  for (Int l = 0; l < dim; ++l) {
    const double inverse = 1 / lengths[l];
    for (Int j = 0; j < dim; ++j)
      weights[j] += std::abs(matrix[l * dim + j]) * inverse * lengths[j];
  }
}

}  // namespace nnkl
