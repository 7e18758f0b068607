#include "bindings/bindings.hpp"
#include "mass/ball_mass.hpp"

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

}  // namespace

void bind_mass(py::module_& module) {
  module.def("log_ball_mass", &ball_masses, "log_weights"_a, "means"_a, "variances"_a, "axes"_a,
             "centres"_a, "mixture"_a, "squared_radii"_a, "threads"_a = 1);
}

}  // namespace nnkl
