#include "bindings/bindings.hpp"

namespace nnkl {
namespace {

HeldModel mixture(const Doubles& log_weights, const Doubles& means) {
  const Rows centres = as_rows(means);
  require(centres.count > 0, "a model needs a component");
  require_shape(log_weights, {centres.count}, "log_weights");
  return {{log_weights, means}, {centres.count, centres.dim, log_weights.data(), centres.data}};
}

HeldModel gaussian(const Doubles& log_weights, const Doubles& means, const Doubles& precisions) {
  HeldModel held = mixture(log_weights, means);
  require_shape(precisions, {held.model.components, held.model.dim, held.model.dim}, "precisions");
  held.model.precisions = held.arrays.emplace_back(precisions).data();
  return held;
}

HeldModel student(const Doubles& log_weights, const Doubles& means, const Doubles& squared_scales,
                  const Doubles& dfs) {
  HeldModel held = mixture(log_weights, means);
  require_shape(squared_scales, {held.model.components, held.model.dim}, "squared_scales");
  require_shape(dfs, {held.model.components, held.model.dim}, "dfs");
  held.model.squared_scales = held.arrays.emplace_back(squared_scales).data();
  held.model.dfs = held.arrays.emplace_back(dfs).data();
  return held;
}

}  // namespace

void bind_model(py::module_& module) {
  py::class_<HeldModel>(module, "Model")
      .def_static("gaussian", &gaussian, "log_weights"_a, "means"_a, "precisions"_a)
      .def_static("student", &student, "log_weights"_a, "means"_a, "squared_scales"_a, "dfs"_a);
}

}  // namespace nnkl
