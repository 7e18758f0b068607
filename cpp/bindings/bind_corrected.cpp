#include <numeric>

#include "bindings/bindings.hpp"
#include "mass/ball_mass.hpp"
#include "ratio/shrinkage.hpp"

namespace nnkl {
namespace {

Doubles ball_masses(const Doubles& log_weights, const Doubles& means, const Doubles& variances,
                    const Doubles& axes, const Doubles& centre_array, const Ints& mixture,
                    const Doubles& radius_array, int threads) {
  const Rows centres = as_rows(centre_array), radii = as_rows(radius_array);
  const Rows weights = as_rows(log_weights);
  const Int mixtures = weights.count, components = weights.dim, dim = centres.dim;
  require_shape(means, {mixtures, components, dim}, "means");
  require_shape(variances, {mixtures, components, dim}, "variances");
  require_shape(axes, {mixtures, components, dim, dim}, "axes");
  require_shape(mixture, {centres.count}, "mixture");
  require_shape(radius_array, {centres.count, radii.dim}, "squared_radii");
  const MixtureStack stack{weights.data, means.data(), variances.data(),
                           axes.data(),  components,   dim};
  const Balls balls{centres.data, radii.data, as_row_numbers(mixture, 0, mixtures).data(),
                    centres.count, radii.dim};
  Doubles masses({radii.count, radii.dim});
  double* out = masses.mutable_data();
  {
    const py::gil_scoped_release release;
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
    const py::gil_scoped_release release;
    shrink(information, score.data(), families, rounds, variances_out, mean_out);
  }
  return py::make_tuple(mean, shared, variances);
}

}  // namespace

void bind_corrected(py::module_& module) {
  module.def("log_ball_mass", &ball_masses, "log_weights"_a, "means"_a, "variances"_a, "axes"_a,
             "centres"_a, "mixture"_a, "squared_radii"_a, "threads"_a = 1);
  module.def("shrink", &shrink_coefficients, "information"_a, "score"_a, "sizes"_a, "rivals"_a,
             "shared"_a, "variances"_a, "rounds"_a);
}

}  // namespace nnkl
