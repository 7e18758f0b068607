#include "bindings/fits.hpp"
#include "models/logistic.hpp"

namespace nnkl {
namespace {

// The named tuples of the same names in Python.
using StackedTuple = std::tuple<Doubles, std::vector<Int>, Doubles, Ints>;
using FeaturesTuple = std::tuple<Doubles, Int, Ints>;

Rows as_quantiles(const Doubles& array, Int dim) {
  const Rows quantiles = as_rows(array);
  require(quantiles.count == dim && quantiles.dim <= kMaxQuantiles,
          "quantiles has the wrong shape");
  return quantiles;
}

Features as_features(const FeaturesTuple& arrays) {
  const auto& [quantiles, orders, pairs] = arrays;
  const Int dim = as_rows(quantiles).count;
  Features features{dim, orders, copy_of(pairs)};
  require(orders > 0 && orders <= kMaxOrders, "orders is out of range");
  require_shape(pairs, {2, static_cast<Int>(pairs.size() / 2)}, "pairs");
  const auto is_column = [&](Int column) { return column >= 0 && column < dim; };
  require(std::ranges::all_of(features.pairs, is_column), "a pair is out of range");
  return features;
}

Design as_design(const Features& features, const Singles& scores, const Doubles& model) {
  const Int count = model.size();
  require_shape(scores, {count, features.dim}, "scores");
  return {features.basis(), scores.data(), model.data(), count};
}

py::tuple ratio_of(const Doubles& x, const Doubles& y, const Doubles& quantiles,
                   const StackedTuple& stacked_arrays, const Ints& order,
                   const std::vector<MixturesTuple>& mixture_arrays,
                   const RatioOptionsTuple& option_tuple, int threads,
                   const std::vector<double>& inflation) {
  const auto& [points, sizes, weights, folds] = stacked_arrays;
  const Int count = as_rows(points).count, dim = as_rows(points).dim;
  const std::vector<Mixtures> mixtures = as_mixtures(mixture_arrays, dim);
  require(sizes.size() == 2 && mixtures.size() == 2, "a ratio takes two samples");
  require_shape(x, {sizes[0], dim}, "x");
  require_shape(y, {sizes[1], dim}, "y");
  const DensityView densities{
      as_quantiles(quantiles, dim),
      as_stacked(points, sizes, weights, as_numbers(folds, count, kFolds, "folds")),
      as_numbers(order, count, count, "order"), mixtures};
  const RatioOptions options = as_options(option_tuple);
  const auto is_factor = [](double factor) { return factor >= 1 && std::isfinite(factor); };
  require(std::ranges::all_of(inflation, is_factor), "an inflation is out of range");
  const Rows own = as_rows(x), other = as_rows(y);
  SmoothRatio fit;
  {
    const ReleasedGil released;
    fit = fit_ratio(own, other, densities, options, threads, inflation);
  }
  return as_tuple(std::move(fit));
}

Doubles predict(const FeaturesTuple& arrays, const Doubles& coefficients, const Singles& scores,
                const Doubles& model, int threads) {
  const Features features = as_features(arrays);
  const Design design = as_design(features, scores, model);
  require_shape(coefficients, {design.size()}, "coefficients");
  Doubles logits(design.count);
  double* out = logits.mutable_data();
  const ReleasedGil released;
  predict_logits(design, coefficients.data(), threads, out);
  return logits;
}

Singles scores_of(const Doubles& quantile_array, const Doubles& row_array, int threads) {
  const Rows rows = as_rows(row_array), quantiles = as_quantiles(quantile_array, rows.dim);
  Singles scores({rows.count, rows.dim});
  float* out = scores.mutable_data();
  const ReleasedGil released;
  normal_scores(quantiles, rows, threads, out);
  return scores;
}

}  // namespace

py::tuple as_tuple(SmoothRatio&& fit) {
  auto& [coefficients, logits, logit_variances, by_folds] = fit.regression;
  const Int count = std::ssize(logits), products = std::ssize(fit.features.pairs) / 2;
  return py::make_tuple(fit.features.orders, Ints({Int{2}, products}, fit.features.pairs.data()),
                        adopt(std::move(fit.scores), {count, fit.features.dim}),
                        adopt(std::move(fit.model)), fit.offset, adopt(std::move(coefficients)),
                        adopt(std::move(logits)), adopt(std::move(logit_variances)),
                        adopt(std::move(by_folds)));
}

void bind_ratio(py::module_& module) {
  module.def("fit_ratio", &ratio_of, "x"_a, "y"_a, "quantiles"_a, "stacked"_a, "order"_a,
             "mixtures"_a, "options"_a, "threads"_a = 1, "inflation"_a = std::vector<double>{});
  module.def("predict_logits", &predict, "features"_a, "coefficients"_a, "scores"_a, "model"_a,
             "threads"_a = 1);
  module.def("normal_scores", &scores_of, "quantiles"_a, "rows"_a, "threads"_a = 1);
}

}  // namespace nnkl
