#include <tuple>

#include "bindings/bindings.hpp"
#include "loops/breaks.hpp"
#include "loops/window_scores.hpp"

namespace nnkl {
namespace {

using Gaussians = std::tuple<Doubles, Doubles, Doubles>;

Doubles scores(const Doubles& windows, Int k, bool symmetric,
               const std::optional<Gaussians>& gaussians, double regularization, int threads) {
  require(windows.ndim() == 4 && windows.shape(1) == 2,
          "windows must have the shape (pairs, 2, rows, columns)");
  WindowPairs pairs{windows.shape(0), windows.shape(2), windows.shape(3), windows.data()};
  if (gaussians) {
    const auto& [log_weights, means, precisions] = *gaussians;
    require_shape(log_weights, {2 * pairs.count}, "log_weights");
    require_shape(means, {2 * pairs.count, pairs.dim}, "means");
    require_shape(precisions, {2 * pairs.count, pairs.dim, pairs.dim}, "precisions");
    pairs.log_weights = log_weights.data();
    pairs.means = means.data();
    pairs.precisions = precisions.data();
  }
  Doubles result(pairs.count);
  double* out = result.mutable_data();
  const ReleasedGil released;
  window_scores(pairs, {k, symmetric, regularization}, out, threads);
  return result;
}

py::tuple breaks(const Doubles& array, bool line, double max_memory) {
  const Rows series = as_rows(array);
  require(series.dim >= 5, "each series must have at least 5 steps");
  require(max_memory >= 0 && max_memory <= 1, "max_memory must be from 0 to 1");
  Doubles log_ratios({series.count, series.dim}), gains({series.count, series.dim}),
      memories({series.count, series.dim});
  const Breaks out{log_ratios.mutable_data(), gains.mutable_data(), memories.mutable_data()};
  {
    const ReleasedGil released;
    find_breaks(series, {line, max_memory}, out);
  }
  return py::make_tuple(log_ratios, gains, memories);
}

}  // namespace

void bind_windows(py::module_& module) {
  module.def("breaks", &breaks, "series"_a, py::kw_only(), "line"_a, "max_memory"_a = 1.0);
  module.def("window_scores", &scores, "windows"_a, "k"_a, py::kw_only(), "symmetric"_a,
             "gaussians"_a = py::none(), "regularization"_a = 0.0, "threads"_a = 1);
}

}  // namespace nnkl
