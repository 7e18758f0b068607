#include <cmath>

#include "bindings/bindings.hpp"
#include "loops/neighbour_terms.hpp"
#include "metric/eigensolver.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

using Models = std::pair<const HeldModel&, const HeldModel&>;

Doubles terms(const HeldIndex& own, const HeldIndex& other, const Ints& row_array, Int k,
              const std::optional<Ints>& duplicates, const std::optional<Models>& models,
              double regularization, int threads) {
  const auto rows = as_row_numbers(row_array, 0, own.index->rows().count);
  if (duplicates) require_shape(*duplicates, {own.index->rows().count}, "duplicates");
  std::optional<ModelPair> pair;
  if (models) pair.emplace(ModelPair{models->first.model, models->second.model, regularization});
  const Comparison comparison{*own.index, *other.index, pair ? &*pair : nullptr,
                              duplicates ? duplicates->data() : nullptr, k};
  check(comparison);
  Doubles result(std::ssize(rows));
  double* out = result.mutable_data();
  const ReleasedGil released;
  neighbour_terms(comparison, rows, out, threads);
  return result;
}

// A at each point, with the determinant 1 of Eq. 25.
Doubles local_metrics(const Doubles& point_array, const Models& models, const Doubles& count_ratios,
                      double regularization, int threads) {
  const Rows points = as_rows(point_array);
  const Int dim = points.dim;
  const ModelPair pair{models.first.model, models.second.model, regularization};
  require(pair.own.dim == dim && pair.other.dim == dim, "the models must have the points' columns");
  require_shape(count_ratios, {points.count}, "count_ratios");
  Doubles result({points.count, dim, dim});
  double* out = result.mutable_data();
  std::vector<MetricPoint> all(points.count);
  for (Int i = 0; i < points.count; ++i) all[i] = {points[i], count_ratios.at(i)};
  using Workspace = std::pair<MetricBuilder, std::vector<Metric>>;
  const auto write_tile = [&](Int first, Int size, Workspace& workspace) {
    auto& [builder, metrics] = workspace;
    metrics.resize(size);
    builder.build(pair, std::span(all).subspan(first, size), metrics.data());
    double* entry = out + first * dim * dim;
    for (const Metric& metric : metrics) {
      double log_determinant = 0;
      for (Int i = 0; i < dim; ++i) log_determinant += std::log(metric.eigenvalue(i));
      const double beta = std::exp(-log_determinant / dim);
      for (Int at = 0; at < dim * dim; ++at) *entry++ = beta * metric.row(0)[at];
    }
  };
  const ReleasedGil released;
  parallel_tiles<Workspace>(points.count, Eigensolver::slots(), threads, write_tile);
  return result;
}

}  // namespace

void bind_estimate(py::module_& module) {
  module.def("neighbour_terms", &terms, "own"_a, "other"_a, "rows"_a, "k"_a, py::kw_only(),
             "duplicates"_a = py::none(), "models"_a = py::none(), "regularization"_a = 0.0,
             "threads"_a = 1);
  module.def("local_metrics", &local_metrics, "points"_a, "models"_a, "count_ratios"_a,
             py::kw_only(), "regularization"_a = 0.0, "threads"_a = 1);
}

}  // namespace nnkl
