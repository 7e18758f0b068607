#include "bindings/stacked.hpp"
#include "models/logistic.hpp"

namespace nnkl {
namespace {

using BasisArrays = std::tuple<Singles, Ints, std::optional<Singles>>;  // curves, pairs, plane

Design as_design(const BasisArrays& basis, const Singles& scores, const Doubles& model) {
  const auto& [curves, pairs, plane] = basis;
  require(scores.ndim() == 2 && curves.ndim() == 2 && pairs.ndim() == 2,
          "scores, curves and pairs must be matrices");
  const Int count = scores.shape(0), dim = scores.shape(1);
  const Int orders = curves.shape(0), products = pairs.shape(1);
  require(orders > 0 && orders <= kMaxOrders, "the number of curves is out of range");
  require_shape(curves, {orders, orders + 1}, "curves");
  require_shape(pairs, {2, products}, "pairs");
  require_shape(model, {count}, "model");
  if (plane) require_shape(*plane, {dim, 2}, "plane");
  const auto is_column = [&](Int column) { return column >= 0 && column < dim; };
  require(std::all_of(pairs.data(), pairs.data() + pairs.size(), is_column),
          "a pair is out of range");
  const float* directions = plane ? plane->data() : nullptr;
  return {{dim, orders, products, curves.data(), pairs.data(), directions},
          scores.data(),
          model.data(),
          count};
}

py::tuple fit(const BasisArrays& basis, const std::vector<std::tuple<Int, double, double>>& tuples,
              const Singles& scores, const Doubles& model, const Doubles& signed_weights,
              const Ints& order, int threads) {
  const Design design = as_design(basis, scores, model);
  require(design.count > 0, "there are no rows to fit");
  require_shape(signed_weights, {design.count}, "signed_weights");
  require_shape(order, {design.count}, "order");
  const Outcomes outcomes{signed_weights.data(), as_row_numbers(order, 0, design.count).data()};
  std::vector<Family> families;
  Int left = design.size() - 2;
  for (const auto& [size, variance, candidates] : tuples) {
    require(size >= 0 && size <= left, "a family's size is out of range");
    families.push_back({size, variance, candidates});
    left -= size;
  }
  require(left == 0, "the families must hold every feature");
  Doubles logits(design.count), variances(design.count);
  double *logits_out = logits.mutable_data(), *variances_out = variances.mutable_data();
  std::vector<double> coefficients;
  {
    const ReleasedGil released;
    coefficients = fit_logistic(design, outcomes, families, threads, logits_out, variances_out);
  }
  return py::make_tuple(Doubles(design.size(), coefficients.data()), logits, variances);
}

Doubles predict(const BasisArrays& basis, const Doubles& coefficients, const Singles& scores,
                const Doubles& model, int threads) {
  const Design design = as_design(basis, scores, model);
  require_shape(coefficients, {design.size()}, "coefficients");
  Doubles logits(design.count);
  double* out = logits.mutable_data();
  const ReleasedGil released;
  predict_logits(design, coefficients.data(), threads, out);
  return logits;
}

Doubles products(const Singles& scores, const Doubles& weights, int threads) {
  require(scores.ndim() == 2 && scores.shape(1) > 0, "scores must be a matrix with some columns");
  const Int count = scores.shape(0), dim = scores.shape(1);
  require_shape(weights, {count}, "weights");
  std::vector<double> sums;
  {
    const ReleasedGil released;
    sums = score_products(scores.data(), count, dim, weights.data(), threads);
  }
  return Doubles({dim, dim}, sums.data());
}

}  // namespace

void bind_logistic(py::module_& module) {
  module.def("fit_logistic", &fit, "basis"_a, "families"_a, "scores"_a, "model"_a,
             "signed_weights"_a, "order"_a, "threads"_a = 1);
  module.def("predict_logits", &predict, "basis"_a, "coefficients"_a, "scores"_a, "model"_a,
             "threads"_a = 1);
  module.def("score_products", &products, "scores"_a, "weights"_a, "threads"_a = 1);
}

}  // namespace nnkl
