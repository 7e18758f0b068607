#include "metric/model.hpp"

#include <algorithm>
#include <cmath>

#include "fixed_dim.hpp"

namespace nnkl {
namespace {

// For any density, H/p = g g' + G, where g and G are the gradient and the Hessian of log p. The
// next two functions return a component's log density and write its g; a Gaussian's G is minus its
// precision (Eq. 29), and the Student-t product writes its diagonal G.
double gaussian_score(auto dim, const Model& model, Int component, const double* point,
                      double* __restrict score) {
  const double* mean = model.means + component * dim;
  double log_density = model.log_weights[component];
  for (Int i = 0; i < dim; ++i) {
    const double* row = model.precisions + (component * dim + i) * dim;
    double sum = 0;
    for (Int j = 0; j < dim; ++j) sum += row[j] * (mean[j] - point[j]);
    score[i] = sum;
    log_density -= 0.5 * sum * (mean[i] - point[i]);
  }
  return log_density;
}

double student_score(const Model& model, Int component, const double* point, double* score,
                     double* curvature) {
  double log_density = model.log_weights[component];
  for (Int j = 0, at = component * model.dim; j < model.dim; ++j, ++at) {
    const double df = model.dfs[at], z = point[j] - model.means[at];
    const double width = df * model.squared_scales[at], total = width + z * z;
    log_density -= 0.5 * (df + 1) * std::log1p(z * z / width);
    score[j] = -(df + 1) * z / total;
    curvature[j] = -(df + 1) * ((width - z * z) / total) / total;
  }
  return log_density;
}

double mixture_terms(auto dim, const Model& model, const double* point, double* __restrict hessian,
                     double* __restrict shares) {
  const Int components = model.components;
  const double* precisions = model.precisions;
  double* scores = shares + components;
  double* curvatures = scores + components * dim;
  for (Int c = 0; c < components; ++c) {
    shares[c] = precisions ? gaussian_score(dim, model, c, point, scores + c * dim)
                           : student_score(model, c, point, scores + c * dim, curvatures + c * dim);
  }
  double log_density = shares[0];
  if (components > 1) {
    const double largest = *std::max_element(shares, shares + components);
    double total = 0;
    for (Int c = 0; c < components; ++c) total += std::exp(shares[c] - largest);
    log_density = largest + std::log(total);
  }

  // A mixture's H/p is the mean of its components', weighted by their responsibilities.
  std::fill_n(hessian, dim * dim, 0.0);
  for (Int c = 0; c < components; ++c) {
    const double share = components > 1 ? std::exp(shares[c] - log_density) : 1.0;
    if (share == 0) continue;
    const double* score = scores + c * dim;
    for (Int i = 0; i < dim; ++i) {
      double* out = hessian + i * dim;
      if (precisions) {
        const double* row = precisions + (c * dim + i) * dim;
        for (Int j = 0; j < dim; ++j) out[j] += share * (score[i] * score[j] - row[j]);
      } else {
        for (Int j = 0; j < dim; ++j) out[j] += share * score[i] * score[j];
        out[i] += share * curvatures[c * dim + i];
      }
    }
  }
  return log_density;
}

}  // namespace

double Model::evaluate(const double* point, double* hessian, std::vector<double>& scratch) const {
  scratch.resize(components * (1 + 2 * dim));
  return with_fixed_dim(
      dim, [&](auto d) { return mixture_terms(d, *this, point, hessian, scratch.data()); });
}

}  // namespace nnkl
