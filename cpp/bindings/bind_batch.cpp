#include "bindings/fits.hpp"
#include "loops/pair_means.hpp"
#include "loops/small_pairs.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

using ArrayPair = std::pair<Doubles, Doubles>;

std::vector<std::pair<Rows, Rows>> as_pairs(const std::vector<ArrayPair>& pairs) {
  std::vector<std::pair<Rows, Rows>> rows;
  for (const ArrayPair& pair : pairs) {
    const auto [x, y] = rows.emplace_back(as_rows(pair.first), as_rows(pair.second));
    require(x.dim == y.dim && x.count > 0 && y.count > 0, "a pair needs rows of the same columns");
  }
  return rows;
}

// For each pair, its prepared samples, or None if it is not one that prepare_pair takes.
py::list prepare_pairs(const std::vector<ArrayPair>& pairs, std::uint64_t seed, int threads) {
  const auto rows = as_pairs(pairs);
  std::vector<std::optional<std::vector<double>>> spread(pairs.size());
  {
    const ReleasedGil released;
    parallel_for(std::ssize(pairs), threads,
                 [&](Int i) { spread[i] = prepare_pair(rows[i].first, rows[i].second, seed); });
  }
  py::list prepared;
  for (Int i = 0; i < std::ssize(pairs); ++i) {
    const auto [x, y] = rows[i];
    if (!spread[i] || spread[i]->empty()) {
      prepared.append(spread[i] ? py::cast(pairs[i]) : py::none());
      continue;
    }
    const double* data = spread[i]->data();
    prepared.append(py::make_tuple(Doubles({x.count, x.dim}, data),
                                   Doubles({y.count, y.dim}, data + x.count * x.dim)));
  }
  return prepared;
}

// The fields of `_PairFits` in Python. Weights are shaped (pairs, rows), or None. A pair's whole
// fit is given too if it fails the check of residuals, or its mixtures have `kept_components` or
// more.
py::tuple fit_pairs(const std::vector<ArrayPair>& pairs, const std::optional<Doubles>& x_weights,
                    const std::optional<Doubles>& y_weights, const DensityOptionsTuple& densities,
                    const RatioOptionsTuple& ratio, const Ints& kept_components, int threads) {
  require(!pairs.empty(), "there must be a pair");
  const auto rows = as_pairs(pairs);
  const Int count = std::ssize(pairs);
  const Int n = rows[0].first.count;
  const Int m = rows[0].second.count;
  for (const auto& [x, y] : rows) {
    require(x.count == n && y.count == m && std::min(n, m) > 1,
            "the pairs must be of one size, with two rows or more in each sample");
  }
  if (x_weights) require_shape(*x_weights, {count, n}, "x_weights");
  if (y_weights) require_shape(*y_weights, {count, m}, "y_weights");
  require_shape(kept_components, {count}, "kept_components");
  const DensityOptions density_options = as_options(densities);
  const RatioOptions ratio_options = as_options(ratio);
  const std::vector<Int> shape{count, n + m};
  Doubles logits(shape), variances(shape), model(shape), model_in_sample(shape);
  Doubles offsets(count), slopes(count);
  std::vector<std::optional<PairFit>> kept(count);
  {
    const ReleasedGil released;
    parallel_for(count, threads, [&](Int i) {
      const GivenSample x{rows[i].first, x_weights ? x_weights->data() + i * n : nullptr};
      const GivenSample y{rows[i].second, y_weights ? y_weights->data() + i * m : nullptr};
      require_finite(x.rows);
      require_finite(y.rows);
      PairFit fit = fit_pair(x, y, density_options, ratio_options);
      const LogisticFit& regression = fit.ratio.regression;
      std::ranges::copy(regression.logits, logits.mutable_data(i));
      std::ranges::copy(regression.logit_variances, variances.mutable_data(i));
      std::ranges::copy(fit.ratio.model, model.mutable_data(i));
      std::ranges::copy(fit.model_in_sample, model_in_sample.mutable_data(i));
      offsets.mutable_at(i) = fit.ratio.offset;
      slopes.mutable_at(i) = regression.coefficients[1];
      const Int components = fit.densities.mixtures[0].components;
      if (fit.signs.has_failed || components >= kept_components.at(i)) kept[i] = std::move(fit);
    });
  }
  py::dict whole_fits;
  for (Int i = 0; i < count; ++i) {
    if (!kept[i]) continue;
    whole_fits[py::int_(i)] =
        py::make_tuple(as_tuple(std::move(kept[i]->densities)), as_tuple(std::move(kept[i]->ratio)),
                       as_tuple(std::move(kept[i]->signs)));
  }
  return py::make_tuple(logits, variances, model, model_in_sample, offsets, slopes, whole_fits);
}

SampleSequence as_sequence(const Doubles& array, const Ints& bound_array) {
  const Rows rows = as_rows(array);
  const auto bounds = as_row_numbers(bound_array, 0, rows.count + 1);
  require(
      !bounds.empty() && std::ranges::adjacent_find(bounds, std::greater_equal{}) == bounds.end(),
      "bounds must rise");
  return {rows, bounds};
}

py::tuple moments_of(const Doubles& rows, const Ints& bounds, int threads) {
  const SampleSequence samples = as_sequence(rows, bounds);
  const Int count = samples.count(), dim = samples.rows.dim;
  Doubles means({count, dim}), covariances({count, dim, dim});
  {
    const ReleasedGil released;
    sample_moments(samples, means.mutable_data(), covariances.mutable_data(), threads);
  }
  return py::make_tuple(means, covariances);
}

Doubles means_of_pairs(const Doubles& rows, const Ints& bounds, const Ints& pair_array, Int k,
                       const HeldModel* held, double regularization, int threads) {
  const SampleSequence samples = as_sequence(rows, bounds);
  require_shape(pair_array, {pair_array.size() / 3, 3}, "pairs");
  std::vector<SamplePair> pairs;
  for (const Int* at = pair_array.data(); std::ssize(pairs) < pair_array.shape(0); at += 3) {
    const auto [own, first, end] = pairs.emplace_back(SamplePair{at[0], at[1], at[2]});
    require(
        0 <= own && own < samples.count() && 0 <= first && first < end && end <= samples.count(),
        "no such sample");
  }
  const Model* gaussians = held ? &held->model : nullptr;
  require(!gaussians || (gaussians->components == samples.count() &&
                         gaussians->dim == samples.rows.dim && gaussians->precisions),
          "gaussians must have a component for each sample");
  Doubles result(std::ssize(pairs));
  double* out = result.mutable_data();
  const ReleasedGil released;
  require_finite(samples.rows);
  pair_means(samples, pairs, {k, gaussians, regularization}, out, threads);
  return result;
}

}  // namespace

void bind_batch(py::module_& module) {
  module.def("prepare_pairs", &prepare_pairs, "pairs"_a, "seed"_a, "threads"_a = 1);
  module.def("fit_pairs", &fit_pairs, "pairs"_a, "x_weights"_a, "y_weights"_a, "densities"_a,
             "ratio"_a, "kept_components"_a, "threads"_a = 1);
  module.def("sample_moments", &moments_of, "rows"_a, "bounds"_a, "threads"_a = 1);
  module.def("pair_means", &means_of_pairs, "rows"_a, "bounds"_a, "pairs"_a, "k"_a, py::kw_only(),
             "gaussians"_a = nullptr, "regularization"_a = 0.0, "threads"_a = 1);
}

}  // namespace nnkl
