#include "bindings/bindings.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

HeldIndex build_index(const Doubles& array, const std::optional<Doubles>& weights, bool euclidean,
                      int threads, const std::optional<std::string>& strategy,
                      const std::optional<std::string>& simd) {
  const Rows rows = as_rows(array);
  require(!strategy || strategy == "scan" || strategy == "tree", "strategy must be scan or tree");
  IndexOptions options{.euclidean = euclidean, .threads = threads, .checkpoint = check_interrupt};
  if (weights) {
    require_shape(*weights, {rows.count}, "weights");
    options.weights = weights->data();
  }
  if (strategy) options.strategy = strategy == "scan" ? Strategy::scan : Strategy::tree;
  if (simd) options.kernels = instruction_set_named(*simd).search;
  HeldIndex held{array, nullptr};
  const ReleasedGil released;
  require_finite(rows);
  held.index = make_index(rows, options);
  return held;
}

Ints order(const HeldIndex& held) {
  Ints rows(held.index->rows().count);
  Int* out = rows.mutable_data();
  for (Int i = 0; i < held.index->rows().count; ++i) out[i] = held.index->row_at(i);
  return rows;
}

struct NearestWorkspace {
  std::vector<Metric> metrics;
  std::vector<Query> queries;
  std::vector<Neighbour> nearest;
  SearchWorkspace search;
};

// With weights, a squared distance comes divided by its row's weight to the power 2 / D.
// `metrics` holds each point's eigenvalues and eigenvectors, as Metric::assign takes them.
py::tuple nearest(const HeldIndex& held, const Doubles& point_array, Int k,
                  const std::optional<Ints>& leave_out, int threads,
                  const std::optional<std::pair<Doubles, Doubles>>& metrics, Int reach) {
  const Index& index = *held.index;
  const Rows points = as_rows(point_array);
  const Int dim = index.rows().dim;
  require(points.dim == dim, "points and rows must have the same columns");
  require(index.is_euclidean() != metrics.has_value(), "only a Euclidean index takes no metrics");
  if (metrics) {
    require_shape(metrics->first, {points.count, dim}, "eigenvalues");
    require_shape(metrics->second, {points.count, dim, dim}, "eigenvectors");
  }
  require(reach == 0 || (leave_out && reach > 0 && reach < index.rows().count),
          "reach needs leave_out, and must be below the number of rows");
  std::span<const Int> left_out;
  if (leave_out) {
    require_shape(*leave_out, {points.count}, "leave_out");
    left_out = as_row_numbers(*leave_out, reach ? 0 : kNoRow, index.rows().count);
  }
  const bool leaves_one = std::ranges::any_of(left_out, [](Int row) { return row != kNoRow; });
  require(k >= 1 && k <= index.rows().count - leaves_one - 2 * reach,
          "k must be from 1 to the rows to search");

  Doubles squared({points.count, k});
  Ints rows({points.count, k});
  double* squared_out = squared.mutable_data();
  Int* rows_out = rows.mutable_data();
  const double unit = std::pow(index.weights().heaviest(), -2.0 / static_cast<double>(dim));
  const auto search_tile = [&](Int first, Int size, NearestWorkspace& workspace) {
    workspace.metrics.resize(metrics ? size : 0);
    workspace.nearest.resize(size * k);
    workspace.queries.clear();
    for (Int i = 0, point = first; i < size; ++i, ++point) {
      Metric* metric = metrics ? &workspace.metrics[i] : nullptr;
      if (metric) metric->assign(dim, metrics->first.data(point), metrics->second.data(point));
      workspace.queries.emplace_back(points[point], metric, leave_out ? left_out[point] : kNoRow, k,
                                     &workspace.nearest[i * k], reach);
    }
    index.search(workspace.queries, workspace.search);
    for (Int at = 0; at < size * k; ++at) {
      squared_out[first * k + at] = unit * workspace.nearest[at].squared;
      rows_out[first * k + at] = workspace.nearest[at].row;
    }
  };
  {
    const ReleasedGil released;
    parallel_tiles<NearestWorkspace>(points.count, tile_size(index), threads, search_tile);
  }
  return py::make_tuple(squared, rows);
}

}  // namespace

void bind_search(py::module_& module) {
  module.def("simd", [] { return simd().name; });
  module.def("supported_simd", [] {
    std::vector<std::string> names;
    for (const InstructionSet& set : supported_instruction_sets()) names.emplace_back(set.name);
    return names;
  });
  py::class_<HeldIndex>(module, "Index")
      .def(py::init(&build_index), "rows"_a, py::kw_only(), "weights"_a = py::none(),
           "euclidean"_a = true, "threads"_a = 1, "strategy"_a = py::none(), "simd"_a = py::none())
      .def_property_readonly("strategy",
                             [](const HeldIndex& held) {
                               return held.index->strategy() == Strategy::tree ? "tree" : "scan";
                             })
      .def("order", &order)
      .def("nearest", &nearest, "points"_a, "k"_a, py::kw_only(), "leave_out"_a = py::none(),
           "threads"_a = 1, "metrics"_a = py::none(), "reach"_a = 0);
}

}  // namespace nnkl
