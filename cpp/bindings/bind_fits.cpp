#include <numeric>

#include "bindings/bindings.hpp"
#include "models/ball_mass.hpp"
#include "models/cuts.hpp"
#include "models/shrinkage.hpp"

namespace nnkl {
namespace {

using Bytes = Array<std::uint8_t>;

MixtureStack as_stack(const Doubles& log_weights, const Doubles& means, const Doubles& variances,
                      const Doubles& axes, Int dim) {
  const auto [weights, mixtures, components] = as_rows(log_weights);
  require_shape(means, {mixtures, components, dim}, "means");
  require_shape(variances, {mixtures, components, dim}, "variances");
  require_shape(axes, {mixtures, components, dim, dim}, "axes");
  return {weights, means.data(), variances.data(), axes.data(), mixtures, components, dim};
}

Doubles mixture_densities(const Doubles& log_weights, const Doubles& means,
                          const Doubles& variances, const Doubles& axes, const Doubles& row_array,
                          const Ints& mixture) {
  const Rows rows = as_rows(row_array);
  const MixtureStack stack = as_stack(log_weights, means, variances, axes, rows.dim);
  require_shape(mixture, {rows.count}, "mixture");
  const Int* chosen = as_row_numbers(mixture, 0, stack.mixtures).data();
  Doubles densities(rows.count);
  double* out = densities.mutable_data();
  {
    const ReleasedGil released;
    log_mixture_density(stack, rows, chosen, out);
  }
  return densities;
}

Doubles ball_masses(const Doubles& log_weights, const Doubles& means, const Doubles& variances,
                    const Doubles& axes, const Doubles& centre_array, const Ints& mixture,
                    const Doubles& radius_array, int threads) {
  const Rows centres = as_rows(centre_array), radii = as_rows(radius_array);
  const MixtureStack stack = as_stack(log_weights, means, variances, axes, centres.dim);
  require_shape(mixture, {centres.count}, "mixture");
  require_shape(radius_array, {centres.count, radii.dim}, "squared_radii");
  const Balls balls{centres.data, radii.data, as_row_numbers(mixture, 0, stack.mixtures).data(),
                    centres.count, radii.dim};
  Doubles masses({radii.count, radii.dim});
  double* out = masses.mutable_data();
  {
    const ReleasedGil released;
    log_ball_mass(stack, balls, threads, out);
  }
  return masses;
}

py::tuple shrink_coefficients(const Doubles& information_array, const Doubles& score,
                              const Ints& size_array, const Doubles& rivals,
                              const Doubles& old_shared, const Doubles& old_variances, Int rounds) {
  const Rows information = as_rows(information_array);
  const Int size = information.dim;
  const std::span<const Int> sizes = as_row_numbers(size_array, 0, size + 1);
  require(std::accumulate(sizes.begin(), sizes.end(), Int{0}) <= size, "families are too large");
  require_shape(information_array, {size, size}, "information");
  require_shape(score, {size}, "score");
  require_shape(rivals, {size_array.size()}, "rivals");
  require_shape(old_shared, {size_array.size()}, "shared");
  require_shape(old_variances, {size}, "variances");
  Doubles mean(size), shared(size_array.size(), old_shared.data());
  Doubles variances(size, old_variances.data());
  const Families families{sizes, rivals.data(), shared.mutable_data()};
  double *variances_out = variances.mutable_data(), *mean_out = mean.mutable_data();
  {
    const ReleasedGil released;
    shrink(information, score.data(), families, rounds, variances_out, mean_out);
  }
  return py::make_tuple(mean, shared, variances);
}

std::vector<Cut> cuts_of(const Bytes& bins, Int levels, const Doubles& residuals,
                         const Doubles& variances, double threshold, Int most) {
  require(bins.ndim() == 2, "bins must be a matrix with one column of the data a row");
  require(levels > 0 && levels <= 256, "levels must be from 1 to 256");
  const Binned rows{bins.data(), bins.shape(1), bins.shape(0), levels};
  const auto is_valid = [&](std::uint8_t bin) { return bin < levels; };
  require(std::all_of(rows.bins, rows.bins + bins.size(), is_valid), "a bin is out of range");
  require_shape(residuals, {rows.count}, "residuals");
  require_shape(variances, {rows.count}, "variances");
  const ReleasedGil released;
  return find_cuts(rows, residuals.data(), variances.data(), threshold, most);
}

}  // namespace

void bind_fits(py::module_& module) {
  module.def("log_ball_mass", &ball_masses, "log_weights"_a, "means"_a, "variances"_a, "axes"_a,
             "centres"_a, "mixture"_a, "squared_radii"_a, "threads"_a = 1);
  module.def("log_mixture_density", &mixture_densities, "log_weights"_a, "means"_a, "variances"_a,
             "axes"_a, "rows"_a, "mixture"_a);
  module.def("find_cuts", &cuts_of, "bins"_a, "levels"_a, "residuals"_a, "variances"_a,
             "threshold"_a, "most"_a);
  module.def("shrink", &shrink_coefficients, "information"_a, "score"_a, "sizes"_a, "rivals"_a,
             "shared"_a, "variances"_a, "rounds"_a);
}

}  // namespace nnkl
