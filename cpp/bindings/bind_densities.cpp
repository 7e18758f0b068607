#include <cstring>

#include "bindings/fits.hpp"
#include "models/ball_mass.hpp"
#include "models/ordering.hpp"

namespace nnkl {
namespace {

constexpr Int kMapFields = sizeof(ColumnMap) / sizeof(double);

Doubles as_array(const std::vector<ColumnMap>& maps) {
  Doubles array({static_cast<Int>(maps.size()), kMapFields});
  std::memcpy(array.mutable_data(), maps.data(), maps.size() * sizeof(ColumnMap));
  return array;
}

py::tuple densities_of(const std::vector<Doubles>& arrays,
                       const std::vector<std::optional<Doubles>>& weights,
                       const std::optional<Ints>& id_array, const DensityOptionsTuple& options,
                       int threads) {
  require(!arrays.empty() && arrays.size() == weights.size(), "each sample needs weights or None");
  const Int dim = as_rows(arrays[0]).dim;
  std::vector<GivenSample> samples;
  Int count = 0;
  for (std::size_t s = 0; s < arrays.size(); ++s) {
    const Rows rows = as_rows(arrays[s]);
    require(rows.dim == dim && rows.count > 0, "a sample has the wrong shape");
    if (weights[s]) require_shape(*weights[s], {rows.count}, "weights");
    samples.push_back({rows, weights[s] ? weights[s]->data() : nullptr});
    count += rows.count;
  }
  const Int* ids = id_array ? as_numbers(*id_array, count, Int{1} << 40, "ids") : nullptr;
  Densities fit;
  {
    const ReleasedGil released;
    for (const GivenSample& sample : samples) require_finite(sample.rows);
    fit = fit_densities(samples, ids, as_options(options), threads);
  }
  return as_tuple(std::move(fit));
}

Doubles scalings(const Doubles& sorted_array) {
  const Rows sorted = as_rows(sorted_array);
  std::vector<ColumnMap> maps;
  for (Int j = 0; j < sorted.count; ++j)
    maps.push_back(fit_scaling({sorted[j], sorted[j + 1]}, false));
  return as_array(maps);
}

py::tuple mapped_rows(const Doubles& map_array, const std::optional<Doubles>& matrix,
                      const Doubles& row_array, int threads) {
  const Rows rows = as_rows(row_array);
  require_shape(map_array, {rows.dim, kMapFields}, "maps");
  if (matrix) require_shape(*matrix, {rows.dim, rows.dim}, "matrix");
  std::vector<ColumnMap> maps(rows.dim);
  std::memcpy(static_cast<void*>(maps.data()), map_array.data(), map_array.nbytes());
  Doubles points({rows.count, rows.dim}), log_jacobian(rows.count);
  double *points_out = points.mutable_data(), *jacobian_out = log_jacobian.mutable_data();
  {
    const ReleasedGil released;
    map_rows(maps.data(), matrix ? matrix->data() : nullptr, rows, threads, points_out,
             jacobian_out);
  }
  return py::make_tuple(points, log_jacobian);
}

py::tuple whitening_of(const Doubles& rows, const std::vector<Int>& sizes, const Doubles& weights) {
  const Stacked stacked = as_stacked(rows, sizes, weights, nullptr);
  const Int dim = stacked.all.rows.dim;
  Whitening whitening;
  {
    const ReleasedGil released;
    whitening = fit_whitening(stacked, 1);
  }
  return py::make_tuple(adopt(std::move(whitening.matrix), {dim, dim}), whitening.log_determinant);
}

py::tuple subsample_of(const Ints& order_array, Int limit, const std::optional<Doubles>& weights) {
  require(limit > 0, "limit must be positive");
  const auto order = as_row_numbers(order_array, 0, weights ? weights->size() : Int{1} << 40);
  Subsample chosen = subsample(order, limit, weights ? weights->data() : nullptr);
  return py::make_tuple(adopt(std::move(chosen.rows)), adopt(std::move(chosen.weights)));
}

Doubles log_densities_of(const std::vector<MixturesTuple>& arrays, const Doubles& points,
                         const std::optional<Ints>& fold_array, int threads) {
  const Rows rows = as_rows(points);
  const std::vector<Mixtures> samples = as_mixtures(arrays, rows.dim);
  const Int* folds = fold_array ? as_numbers(*fold_array, rows.count, kFolds, "folds") : nullptr;
  Doubles densities({static_cast<Int>(samples.size()), rows.count});
  double* out = densities.mutable_data();
  const ReleasedGil released;
  log_densities(samples, rows, folds, useful_threads(rows.count * rows.dim, threads), out);
  return densities;
}

Doubles ball_masses(const Doubles& log_weights, const Doubles& means, const Doubles& variances,
                    const Doubles& axes, const Doubles& centre_array, const Ints& mixture,
                    const Doubles& radius_array, int threads) {
  const Rows centres = as_rows(centre_array), radii = as_rows(radius_array);
  const auto [weights, mixtures, components] = as_rows(log_weights);
  const Int dim = centres.dim;
  require_shape(means, {mixtures, components, dim}, "means");
  require_shape(variances, {mixtures, components, dim}, "variances");
  require_shape(axes, {mixtures, components, dim, dim}, "axes");
  require_shape(mixture, {centres.count}, "mixture");
  require_shape(radius_array, {centres.count, radii.dim}, "squared_radii");
  const MixtureStack stack{weights, means.data(), variances.data(), axes.data(), components, dim};
  const Balls balls{centres.data, radii.data, as_row_numbers(mixture, 0, mixtures).data(),
                    centres.count, radii.dim};
  Doubles masses({radii.count, radii.dim});
  double* out = masses.mutable_data();
  const ReleasedGil released;
  log_ball_mass(stack, balls, threads, out);
  return masses;
}

}  // namespace

py::tuple as_tuple(Densities&& fit) {
  const Int count = std::ssize(fit.weights), dim = std::ssize(fit.maps);
  std::vector<MixturesTuple> mixtures;
  for (const auto& [components, log_weights, means, factors] : fit.mixtures) {
    mixtures.emplace_back(Doubles({kFolds, components}, log_weights.data()),
                          Doubles({kFolds, components, dim}, means.data()),
                          Doubles({kFolds, components, dim, dim}, factors.data()));
  }
  const Int levels = std::ssize(fit.quantiles) / dim;
  return py::make_tuple(
      py::make_tuple(as_array(fit.maps), adopt(std::move(fit.whitening.matrix), {dim, dim}),
                     fit.whitening.log_determinant),
      adopt(std::move(fit.quantiles), {dim, levels}),
      py::make_tuple(adopt(std::move(fit.points), {count, dim}), fit.sizes,
                     adopt(std::move(fit.weights)), adopt(std::move(fit.folds))),
      adopt(std::move(fit.order)), mixtures, fit.is_warped);
}

void bind_densities(py::module_& module) {
  module.def("fit_densities", &densities_of, "samples"_a, "weights"_a, "ids"_a, "options"_a,
             "threads"_a = 1);
  module.def("fit_scalings", &scalings, "sorted_columns"_a);
  module.def("map_rows", &mapped_rows, "maps"_a, "matrix"_a, "rows"_a, "threads"_a = 1);
  module.def("fit_whitening", &whitening_of, "rows"_a, "sizes"_a, "weights"_a);
  module.def("subsample", &subsample_of, "order"_a, "limit"_a, "weights"_a = py::none());
  module.def("log_densities", &log_densities_of, "mixtures"_a, "points"_a, "folds"_a,
             "threads"_a = 1);
  module.def("log_ball_mass", &ball_masses, "log_weights"_a, "means"_a, "variances"_a, "axes"_a,
             "centres"_a, "mixture"_a, "squared_radii"_a, "threads"_a = 1);
}

}  // namespace nnkl
