// What the binding files share: array types, shape checks, and the objects that Python holds.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>

#include "bindings/gil.hpp"
#include "metric/model.hpp"
#include "rows.hpp"
#include "search/index.hpp"

namespace nnkl {

namespace py = pybind11;
using namespace py::literals;

// The type of every array argument. NumPy copies one that is strided, of another type, or
// misaligned, as arrays unpickled from a network buffer are.
template <class T>
using Array = py::array_t<T, int{py::array::c_style} | int{py::array::forcecast} |
                                 int{py::detail::npy_api::NPY_ARRAY_ALIGNED_}>;
using Doubles = Array<double>;
using Singles = Array<float>;
using Ints = Array<Int>;

inline void require(bool holds, const char* message) {
  if (!holds) throw py::value_error(message);
}

inline void require_shape(const py::array& array, std::initializer_list<Int> shape,
                          const char* name) {
  if (!std::ranges::equal(shape, std::span(array.shape(), array.ndim()))) {
    throw py::value_error(std::string(name) + " has the wrong shape");
  }
}

inline Rows as_rows(const Doubles& array) {
  require(array.ndim() == 2 && array.shape(1) > 0, "rows must be a matrix with some columns");
  return {array.data(), array.shape(0), array.shape(1)};
}

inline void require_finite(Rows rows) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  require(std::all_of(rows.data, rows[rows.count], is_finite), "rows must be finite");
}

// The array's row numbers, which must lie in [lowest, count).
inline std::span<const Int> as_row_numbers(const Ints& array, Int lowest, Int count) {
  const std::span<const Int> rows(array.data(), array.size());
  const auto is_valid = [&](Int row) { return row >= lowest && row < count; };
  require(array.ndim() == 1 && std::ranges::all_of(rows, is_valid), "a row number is out of range");
  return rows;
}

// The core's types are views, so each is held together with the arrays that it refers to.
struct HeldIndex {
  Doubles rows;
  std::unique_ptr<Index> index;
};

struct HeldModel {
  std::vector<Doubles> arrays;
  Model model;
};

void bind_batch(py::module_& module);
void bind_estimate(py::module_& module);
void bind_ratio(py::module_& module);
void bind_densities(py::module_& module);
void bind_information(py::module_& module);
void bind_learners(py::module_& module);
void bind_model(py::module_& module);
void bind_permutation(py::module_& module);
void bind_preprocess(py::module_& module);
void bind_search(py::module_& module);
void bind_selection(py::module_& module);
void bind_changes(py::module_& module);
void bind_subgroups(py::module_& module);

}  // namespace nnkl
