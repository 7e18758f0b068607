#include <cstring>

#include "bindings/stacked.hpp"
#include "models/whitening.hpp"

namespace nnkl {
namespace {

std::span<const double> column_of(Rows sorted, Int column) {
  return {sorted[column], sorted[column + 1]};
}

Doubles as_array(const std::vector<ColumnMap>& maps) {
  Doubles array({static_cast<Int>(maps.size()), kMapFields});
  std::memcpy(array.mutable_data(), maps.data(), maps.size() * sizeof(ColumnMap));
  return array;
}

// The GIL is kept: passing it on would take longer than this does.
Doubles scalings(const Doubles& sorted_array, bool clip_outliers) {
  const Rows sorted = as_rows(sorted_array);
  std::vector<ColumnMap> maps;
  for (Int j = 0; j < sorted.count; ++j) {
    maps.push_back(fit_scaling(column_of(sorted, j), clip_outliers));
  }
  return as_array(maps);
}

std::optional<Doubles> curves(const Doubles& map_array, const std::vector<Doubles>& sorted_arrays,
                              int threads) {
  const Int dim = as_rows(map_array).count;
  std::vector<ColumnMap> maps = as_maps(map_array, dim);
  std::vector<Rows> samples;
  for (const Doubles& array : sorted_arrays) {
    samples.push_back(as_rows(array));
    require(samples.back().count == dim, "a sample has the wrong shape");
  }
  {
    const ReleasedGil released;
    parallel_for(dim, threads, [&](Int j) {
      std::vector<std::span<const double>> columns;
      for (const Rows sorted : samples) columns.push_back(column_of(sorted, j));
      maps[j].curve = fit_curve(maps[j], columns);
    });
  }
  const auto is_bent = [](const ColumnMap& map) { return map.curve.stretch || map.curve.side; };
  return std::ranges::any_of(maps, is_bent) ? std::optional(as_array(maps)) : std::nullopt;
}

py::tuple mapped_rows(const Doubles& map_array, const std::optional<Doubles>& matrix,
                      const Doubles& row_array, int threads) {
  const Rows rows = as_rows(row_array);
  const std::vector<ColumnMap> maps = as_maps(map_array, rows.dim);
  if (matrix) require_shape(*matrix, {rows.dim, rows.dim}, "matrix");
  Doubles points({rows.count, rows.dim}), log_jacobian(rows.count);
  double *points_out = points.mutable_data(), *jacobian_out = log_jacobian.mutable_data();
  {
    const ReleasedUnlessBrief released(rows.count * rows.dim);
    map_rows(maps.data(), matrix ? matrix->data() : nullptr, rows, threads, points_out,
             jacobian_out);
  }
  return py::make_tuple(points, log_jacobian);
}

Doubles keys_of(const Doubles& map_array, const Doubles& row_array, int threads) {
  const Rows rows = as_rows(row_array);
  const std::vector<ColumnMap> maps = as_maps(map_array, rows.dim);
  Doubles keys(rows.count);
  double* out = keys.mutable_data();
  const ReleasedUnlessBrief released(rows.count * rows.dim);
  order_keys(maps.data(), rows, threads, out);
  return keys;
}

py::tuple whitening_of(const Doubles& rows, const std::vector<Int>& sizes, const Doubles& weights) {
  const Stacked stacked = as_stacked(rows, sizes, weights, nullptr);
  const Int dim = stacked.all.rows.dim;
  Whitening whitening;
  {
    const ReleasedGil released;
    whitening = fit_whitening(stacked, 1);
  }
  return py::make_tuple(Doubles({dim, dim}, whitening.matrix.data()), whitening.log_determinant);
}

bool all_look_normal(const Doubles& map_array, const Doubles& rows, const std::vector<Int>& sizes,
                     const Doubles& weights) {
  Stacked stacked = as_stacked(rows, sizes, weights, nullptr);
  const std::vector<ColumnMap> maps = as_maps(map_array, stacked.all.rows.dim);
  std::vector<double> scaled(rows.size());
  const ReleasedGil released;
  map_rows(maps.data(), nullptr, stacked.all.rows, 1, scaled.data(), nullptr);
  stacked.all.rows.data = scaled.data();
  return std::ranges::all_of(stacked.samples(), looks_normal);
}

Singles scores_of(const Doubles& quantile_array, const Doubles& grid, const Doubles& row_array,
                  int threads) {
  const Rows rows = as_rows(row_array), quantiles = as_rows(quantile_array);
  require_shape(quantile_array, {rows.dim, quantiles.dim}, "quantiles");
  require_shape(grid, {quantiles.dim}, "grid");
  Singles scores({rows.count, rows.dim});
  float* out = scores.mutable_data();
  const ReleasedUnlessBrief released(rows.count * rows.dim);
  normal_scores(quantiles, grid.data(), rows, threads, out);
  return scores;
}

}  // namespace

void bind_transform(py::module_& module) {
  module.def("fit_scalings", &scalings, "sorted_columns"_a, "clip_outliers"_a);
  module.def("fit_curves", &curves, "maps"_a, "sorted_columns"_a, "threads"_a = 1);
  module.def("map_rows", &mapped_rows, "maps"_a, "matrix"_a, "rows"_a, "threads"_a = 1);
  module.def("order_keys", &keys_of, "maps"_a, "rows"_a, "threads"_a = 1);
  module.def("fit_whitening", &whitening_of, "rows"_a, "sizes"_a, "weights"_a);
  module.def("looks_normal", &all_look_normal, "maps"_a, "rows"_a, "sizes"_a, "weights"_a);
  module.def("normal_scores", &scores_of, "quantiles"_a, "grid"_a, "rows"_a, "threads"_a = 1);
}

}  // namespace nnkl
