// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "metric/householder_kernel.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

Doubles* entries(double* array) { return reinterpret_cast<Doubles*>(array); }

// With the sign of the first entry, so that adding the two loses no digit.
Doubles signed_norm(Doubles first, Doubles tail) {
  Doubles norm = tail + first * first;
  for (int lane = 0; lane < kLanesOf<double>; ++lane) norm[lane] = __builtin_sqrt(norm[lane]);
  return first < 0 ? -norm : norm;
}

void reduce(const HouseholderArrays& arrays) {
  const Size dim = arrays.dim;
  Doubles* __restrict matrix = entries(arrays.matrix);
  Doubles* __restrict w = entries(arrays.spare);
  for (Size k = 0; k < dim - 2; ++k) {
    Doubles* v = matrix + k * dim;
    Doubles tail{};
    for (Size j = k + 2; j < dim; ++j) tail += v[j] * v[j];
    const auto is_reduced = tail < 1e-200;
    const Doubles norm = signed_norm(v[k + 1], tail);
    entries(arrays.subdiagonal)[k] = is_reduced ? v[k + 1] : -norm;
    v[k + 1] += norm;
    const Doubles tau = entries(arrays.taus)[k] = is_reduced ? Doubles{} : 1 / (norm * v[k + 1]);

    Doubles overlap{};
    for (Size i = k + 1; i < dim; ++i) {
      Doubles product{};
      for (Size j = k + 1; j < dim; ++j) product += matrix[i * dim + j] * v[j];
      w[i] = product;
      overlap += v[i] * product;
    }
    for (Size j = k + 1; j < dim; ++j) w[j] = tau * (w[j] - 0.5 * tau * overlap * v[j]);
    for (Size i = k + 1; i < dim; ++i) {
      const Doubles v_i = v[i], w_i = w[i];
      for (Size j = k + 1; j < dim; ++j) matrix[i * dim + j] -= v_i * w[j] + w_i * v[j];
    }
  }
  for (Size k = 0; k < dim; ++k) entries(arrays.diagonal)[k] = matrix[k * dim + k];
  if (dim > 1) entries(arrays.subdiagonal)[dim - 2] = matrix[dim * dim - 2];
}

void reflect_back(const HouseholderArrays& arrays) {
  const Size dim = arrays.dim;
  for (Size k = dim - 3; k >= 0; --k) {
    const Doubles* __restrict v = entries(arrays.matrix) + k * dim;
    const Doubles tau = entries(arrays.taus)[k];
    for (Size row = 0; row < dim; ++row) {
      Doubles* __restrict vector = entries(arrays.vectors) + row * dim;
      Doubles overlap{};
      for (Size j = k + 1; j < dim; ++j) overlap += v[j] * vector[j];
      overlap *= tau;
      for (Size j = k + 1; j < dim; ++j) vector[j] -= overlap * v[j];
    }
  }
}

}  // namespace

extern const HouseholderKernels kHouseholder{kLanesOf<double>, reduce, reflect_back};

}  // namespace nnkl::NNKLCPP_ISA
