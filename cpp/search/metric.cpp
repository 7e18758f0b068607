#include "search/metric.hpp"

#include <cmath>

#include "fixed_dim.hpp"

namespace nnkl {
namespace {

void write_metric(auto dim, const double* __restrict values, const double* __restrict vectors,
                  double* __restrict lengths, double* __restrict weights, double* __restrict axes,
                  double* __restrict matrix) {
  for (Int i = 0; i < dim; ++i) {
    const double root = std::sqrt(values[i]);
    for (Int j = 0; j < dim; ++j) axes[i * dim + j] = root * vectors[i * dim + j];
  }
  for (Int j = 0; j < dim; ++j) {
    double* row = matrix + j * dim;
    for (Int l = 0; l < dim; ++l) row[l] = axes[j] * axes[l];
    for (Int i = 1; i < dim; ++i) {
      for (Int l = 0; l < dim; ++l) row[l] += axes[i * dim + j] * axes[i * dim + l];
    }
    lengths[j] = std::sqrt(row[j]);
    weights[j] = 0;
  }
  // 2|u_j u_l| <= u_j^2 t_j / t_l + u_l^2 t_l / t_j. With the unit lengths as t, the bound does not
  // depend on the columns' units.
  for (Int l = 0; l < dim; ++l) {
    const double inverse = 1 / lengths[l];
    for (Int j = 0; j < dim; ++j) weights[j] += std::abs(matrix[l * dim + j]) * inverse;
  }
  for (Int j = 0; j < dim; ++j) weights[j] *= lengths[j];
}

}  // namespace

void Metric::assign(Int dim, const double* values, const double* vectors) {
  dim_ = dim;
  storage_.resize((3 + 2 * dim) * dim);
  with_fixed_dim(dim, [&](auto d) {
    double* at = storage_.data();
    for (Int i = 0; i < d; ++i) at[i] = values[i];
    write_metric(d, values, vectors, at + d, at + 2 * d, at + 3 * d, at + (3 + d) * d);
  });
}

double Metric::squared_distance(const double* a, const double* b) const {
  return with_fixed_dim(dim_, [&](auto dim) {
    const double* axes = axis(0);
    double total = 0;
    for (Int i = 0; i < dim; ++i) {
      double along = 0;
      for (Int j = 0; j < dim; ++j) along += axes[i * dim + j] * (a[j] - b[j]);
      total += along * along;
    }
    return total;
  });
}

}  // namespace nnkl
