// What the bindings of the fits share.
#pragma once

#include <numeric>

#include "bindings/bindings.hpp"
#include "models/densities.hpp"
#include "models/ratio.hpp"
#include "models/residuals.hpp"

namespace nnkl {

// The named tuples of the same names in Python.
using DensityOptionsTuple = std::tuple<Int, Int, double, bool, bool>;
using RatioOptionsTuple = std::tuple<Int, Int, Int, double>;
using MixturesTuple = std::tuple<Doubles, Doubles, Doubles>;

inline DensityOptions as_options(const DensityOptionsTuple& options) {
  const auto [choice_rows, max_components, mixture_cost, curves, clip_outliers] = options;
  return {choice_rows, max_components, mixture_cost, curves, clip_outliers};
}

inline RatioOptions as_options(const RatioOptionsTuple& options) {
  const auto [max_curves, max_products, screened_products, model_clip] = options;
  require(screened_products >= 0 && model_clip >= 0, "a limit is out of range");
  return {max_curves, max_products, screened_products, model_clip};
}

// What `Densities.from_core` and `SmoothFit.from_core` take in Python.
py::tuple as_tuple(Densities&& fit);
py::tuple as_tuple(SmoothRatio&& fit);

// An array that takes over the vector's memory.
template <class T, class Allocator>
Array<T> adopt(std::vector<T, Allocator>&& values, std::initializer_list<Int> shape) {
  using Vector = std::vector<T, Allocator>;
  auto held = std::make_unique<Vector>(std::move(values));
  const py::capsule owner(held.get(), [](void* p) { delete static_cast<Vector*>(p); });
  return Array<T>(std::vector<Int>(shape), held.release()->data(), owner);
}

template <class T>
Array<T> adopt(std::vector<T>&& values) {
  const Int size = std::ssize(values);
  return adopt(std::move(values), {size});
}

// The fields of `ResidualCheck`.
inline py::tuple as_tuple(ResidualSigns&& signs) {
  return py::make_tuple(signs.agreement, signs.quadrants, signs.product, signs.has_failed,
                        signs.columns, adopt(std::move(signs.neighbours)));
}

template <class T>
std::vector<T> copy_of(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// A number for each of `count` rows, all in [0, limit).
inline const Int* as_numbers(const Ints& array, Int count, Int limit, const char* name) {
  require_shape(array, {count}, name);
  return as_row_numbers(array, 0, limit).data();
}

inline Stacked as_stacked(const Doubles& row_array, const std::vector<Int>& sizes,
                          const Doubles& weights, const Int* folds) {
  const Rows rows = as_rows(row_array);
  require(!sizes.empty() && std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= rows.count &&
              std::accumulate(sizes.begin(), sizes.end(), Int{0}) == rows.count,
          "sizes must be positive, and add up to the number of rows");
  require_shape(weights, {rows.count}, "weights");
  return {{rows, weights.data(), folds}, sizes};
}

inline std::vector<Mixtures> as_mixtures(const std::vector<MixturesTuple>& arrays, Int dim) {
  std::vector<Mixtures> samples;
  for (const auto& [log_weights, means, factors] : arrays) {
    const Int components = as_rows(log_weights).dim;
    require_shape(log_weights, {kFolds, components}, "log_weights");
    require_shape(means, {kFolds, components, dim}, "means");
    require_shape(factors, {kFolds, components, dim, dim}, "factors");
    samples.push_back({components, copy_of(log_weights), copy_of(means), copy_of(factors)});
  }
  return samples;
}

}  // namespace nnkl
