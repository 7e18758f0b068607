#include "bindings/bindings.hpp"
#include "loops/breaks.hpp"

namespace nnkl {
namespace {

py::tuple breaks(const Doubles& array, const Doubles& times, bool line, double max_memory) {
  const Rows series = as_rows(array);
  require(series.dim >= 5, "each series must have at least 5 steps");
  require_shape(times, {series.dim}, "times");
  require(max_memory >= 0 && max_memory <= 1, "max_memory must be from 0 to 1");
  Doubles log_ratios({series.count, series.dim}), gains({series.count, series.dim}),
      memories({series.count, series.dim});
  const Breaks out{log_ratios.mutable_data(), gains.mutable_data(), memories.mutable_data()};
  {
    const ReleasedGil released;
    find_breaks(series, {line, times.data(), max_memory}, out);
  }
  return py::make_tuple(log_ratios, gains, memories);
}

}  // namespace

void bind_changes(py::module_& module) {
  module.def("breaks", &breaks, "series"_a, "times"_a, py::kw_only(), "line"_a,
             "max_memory"_a = 1.0);
}

}  // namespace nnkl
