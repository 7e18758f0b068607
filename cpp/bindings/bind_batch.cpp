#include <cmath>
#include <numeric>

#include "bindings/bindings.hpp"
#include "loops/neighbour_terms.hpp"
#include "loops/survey.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

// Each sample's index, and the fields of Survey as arrays over the samples.
py::tuple survey_all(const std::vector<Doubles>& arrays, bool euclidean, int threads) {
  require(!arrays.empty(), "there must be a sample");
  const Int count = std::ssize(arrays), dim = as_rows(arrays[0]).dim;
  std::vector<Rows> samples;
  std::vector<HeldIndex> held;
  for (const Doubles& array : arrays) {
    const Rows rows = samples.emplace_back(as_rows(array));
    require(rows.dim == dim && rows.count > 0, "the samples must have rows, and the same columns");
    held.push_back({array, nullptr});
  }
  Doubles low({count, dim}), high({count, dim}), means({count, dim});
  Doubles covariances({count, dim, dim});
  Array<bool> has_ties(count);
  Ints single_columns(count);
  {
    const ReleasedGil released;
    parallel_for<SurveyWorkspace>(count, threads, [&](Int i, SurveyWorkspace& workspace) {
      require_finite(samples[i]);
      survey(
          samples[i],
          {low.mutable_data(i), high.mutable_data(i), means.mutable_data(i),
           covariances.mutable_data(i), has_ties.mutable_data(i), single_columns.mutable_data(i)},
          workspace);
      held[i].index = make_index(samples[i], {.euclidean = euclidean, .checkpoint = {}});
    });
  }
  return py::make_tuple(std::move(held), low, high, means, covariances, has_ties, single_columns);
}

struct PairWorkspace {
  std::vector<Int> rows;
  std::vector<double> terms;
  TermsWorkspace inner;
};

// The estimate for each pair of sample numbers. `models` has one component a sample.
Doubles pair_means(const std::vector<const HeldIndex*>& held, const Ints& pairs, Int k,
                   const HeldModel* models, double regularization, int threads) {
  require(std::ranges::count(held, nullptr) == 0, "an index is None");
  require_shape(pairs, {pairs.size() / 2, 2}, "pairs");
  const auto is_valid = [&](Int number) { return number >= 0 && number < std::ssize(held); };
  require(std::all_of(pairs.data(), pairs.data() + pairs.size(), is_valid), "no such sample");
  require(!models || (models->model.components == std::ssize(held) && models->model.precisions),
          "models must have one Gaussian a sample");
  Doubles result(pairs.shape(0));
  double* out = result.mutable_data();
  const ReleasedGil released;
  parallel_for<PairWorkspace>(pairs.shape(0), threads, [&](Int pair, PairWorkspace& workspace) {
    const Int x = *pairs.data(pair, 0), y = *pairs.data(pair, 1);
    const Model own = models ? models->model.gaussian_component(x) : Model{};
    const Model other = models ? models->model.gaussian_component(y) : Model{};
    const ModelPair both{own, other, regularization};
    const Comparison comparison{*held[x]->index, *held[y]->index, models ? &both : nullptr, nullptr,
                                k};
    check(comparison);
    auto& [rows, terms, inner] = workspace;
    rows.resize(comparison.own.rows().count);
    terms.resize(rows.size());
    for (Int i = 0; i < std::ssize(rows); ++i) rows[i] = comparison.own.row_at(i);
    neighbour_terms(comparison, rows, terms.data(), inner);
    out[pair] = std::accumulate(terms.begin(), terms.end(), 0.0) / std::ssize(terms);
  });
  return result;
}

}  // namespace

void bind_batch(py::module_& module) {
  module.def("survey", &survey_all, "samples"_a, py::kw_only(), "euclidean"_a, "threads"_a = 1);
  module.def("pair_means", &pair_means, "indices"_a, "pairs"_a, "k"_a, py::kw_only(),
             "models"_a = nullptr, "regularization"_a = 0.0, "threads"_a = 1);
}

}  // namespace nnkl
