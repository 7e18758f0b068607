#include "bindings/stacked.hpp"
#include "models/ball_mass.hpp"
#include "models/mixtures.hpp"
#include "models/whitening.hpp"

namespace nnkl {
namespace {

using MixtureArrays = std::tuple<Doubles, Doubles, Doubles>;

std::vector<MixtureArrays> as_arrays(const std::vector<Mixtures>& samples, Int dim) {
  std::vector<MixtureArrays> arrays;
  for (const auto& [components, log_weights, means, factors] : samples) {
    arrays.emplace_back(Doubles({kFolds, components}, log_weights.data()),
                        Doubles({kFolds, components, dim}, means.data()),
                        Doubles({kFolds, components, dim, dim}, factors.data()));
  }
  return arrays;
}

std::vector<double> copy_of(const Doubles& array) {
  return {array.data(), array.data() + array.size()};
}

// Maps and whitens the rows, and chooses their mixtures. The fit is of the rows as they are given.
py::tuple choose(const Doubles& map_array, const Doubles& row_array, const std::vector<Int>& sizes,
                 const Doubles& weights, const Ints& folds, Int most, double price, int threads) {
  Stacked stacked = as_stacked(row_array, sizes, weights, &folds);
  const Rows rows = stacked.all.rows;
  const Int dim = rows.dim;
  const std::vector<ColumnMap> maps = as_maps(map_array, dim);
  Whitening whitening;
  MixtureChoice choice;
  {
    const ReleasedGil released;
    std::vector<double> points(rows.count * dim), slopes(rows.count);
    stacked.all.rows.data = points.data();
    map_rows(maps.data(), nullptr, rows, threads, points.data(), slopes.data());
    whitening = fit_whitening(stacked, threads);
    map_rows(maps.data(), whitening.matrix.data(), rows, threads, points.data(), nullptr);
    choice = choose_mixtures(stacked, most, price, threads);
    const double total = std::inner_product(slopes.begin(), slopes.end(), weights.data(), 0.0);
    choice.fit += total / stacked.all.total() + whitening.log_determinant;
  }
  const auto& [components, coefficients] = choice.regions;
  const Int terms = components > 1 ? monomial_count(dim) : 0;
  return py::make_tuple(
      choice.fit, Doubles({dim, dim}, whitening.matrix.data()), whitening.log_determinant,
      Doubles({kFolds, components, terms}, coefficients.data()), as_arrays(choice.mixtures, dim));
}

std::vector<MixtureArrays> fit_in_regions(const Doubles& region_array, const Doubles& points,
                                          const std::vector<Int>& sizes, const Doubles& weights,
                                          const Ints& folds, int threads) {
  const Stacked stacked = as_stacked(points, sizes, weights, &folds);
  const Int dim = stacked.all.rows.dim;
  require(region_array.ndim() == 3 && region_array.shape(1) > 0, "regions has the wrong shape");
  const Int components = region_array.shape(1), terms = components > 1 ? monomial_count(dim) : 0;
  require_shape(region_array, {kFolds, components, terms}, "regions");
  const Regions regions{components, copy_of(region_array)};
  std::vector<Mixtures> mixtures;
  {
    const ReleasedGil released;
    mixtures = fit_mixtures(regions, stacked, threads);
  }
  return as_arrays(mixtures, dim);
}

Doubles densities_of(const std::vector<MixtureArrays>& arrays, const Doubles& points,
                     const std::optional<Ints>& fold_array, int threads) {
  const Rows rows = as_rows(points);
  std::vector<Mixtures> samples;
  Int all_components = 0;
  for (const auto& [log_weights, means, factors] : arrays) {
    const Int components = as_rows(log_weights).dim;
    require_shape(log_weights, {kFolds, components}, "log_weights");
    require_shape(means, {kFolds, components, rows.dim}, "means");
    require_shape(factors, {kFolds, components, rows.dim, rows.dim}, "factors");
    samples.push_back({components, copy_of(log_weights), copy_of(means), copy_of(factors)});
    all_components += components;
  }
  const Int* folds = fold_array ? as_folds(*fold_array, rows.count) : nullptr;
  Doubles densities({static_cast<Int>(samples.size()), rows.count});
  double* out = densities.mutable_data();
  const ReleasedUnlessBrief released(rows.count * rows.dim * all_components / 2);
  log_densities(samples, rows, folds, threads, out);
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

void bind_mixtures(py::module_& module) {
  module.def("choose_mixtures", &choose, "maps"_a, "rows"_a, "sizes"_a, "weights"_a, "folds"_a,
             "most"_a, "price"_a, "threads"_a = 1);
  module.def("fit_mixtures", &fit_in_regions, "regions"_a, "points"_a, "sizes"_a, "weights"_a,
             "folds"_a, "threads"_a = 1);
  module.def("log_densities", &densities_of, "mixtures"_a, "points"_a, "folds"_a, "threads"_a = 1);
  module.def("log_ball_mass", &ball_masses, "log_weights"_a, "means"_a, "variances"_a, "axes"_a,
             "centres"_a, "mixture"_a, "squared_radii"_a, "threads"_a = 1);
}

}  // namespace nnkl
