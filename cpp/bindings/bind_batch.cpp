#include <cmath>
#include <numeric>

#include "bindings/fits.hpp"
#include "loops/neighbour_terms.hpp"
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

// Shaped (pairs, rows of both samples, 2).
Doubles many_log_ratios(const std::vector<ArrayPair>& pairs, const DensityOptionsTuple& densities,
                        const RatioOptionsTuple& ratio, int threads) {
  require(!pairs.empty(), "there must be a pair");
  const auto rows = as_pairs(pairs);
  const Int count = rows[0].first.count + rows[0].second.count;
  for (const auto& [x, y] : rows) {
    require(x.count + y.count == count && std::min(x.count, y.count) > 1,
            "the pairs must be of one size, with two rows or more in each sample");
  }
  const DensityOptions density_options = as_options(densities);
  const RatioOptions ratio_options = as_options(ratio);
  Doubles result({Int{std::ssize(pairs)}, count, Int{2}});
  double* out = result.mutable_data();
  const ReleasedGil released;
  parallel_for(std::ssize(pairs), threads, [&](Int i) {
    require_finite(rows[i].first), require_finite(rows[i].second);
    smooth_log_ratios(rows[i].first, rows[i].second, density_options, ratio_options,
                      out + 2 * count * i);
  });
  return result;
}

// Each sample's index, and the samples' means and covariances.
py::tuple survey(const std::vector<Doubles>& arrays, bool euclidean, int threads) {
  require(!arrays.empty(), "there must be a sample");
  const Int count = std::ssize(arrays), dim = as_rows(arrays[0]).dim;
  std::vector<Rows> samples;
  std::vector<HeldIndex> held;
  for (const Doubles& array : arrays) {
    const Rows rows = samples.emplace_back(as_rows(array));
    require(rows.dim == dim && rows.count > 0, "the samples must have rows, and the same columns");
    held.push_back({array, nullptr});
  }
  Doubles means({count, dim}), covariances({count, dim, dim});
  {
    const ReleasedGil released;
    parallel_for(count, threads, [&](Int i) {
      require_finite(samples[i]);
      write_moments(samples[i], means.mutable_data(i), covariances.mutable_data(i));
      held[i].index = make_index(samples[i], {.euclidean = euclidean, .checkpoint = {}});
    });
  }
  return py::make_tuple(std::move(held), means, covariances);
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
  module.def("prepare_pairs", &prepare_pairs, "pairs"_a, "seed"_a, "threads"_a = 1);
  module.def("smooth_log_ratios", &many_log_ratios, "pairs"_a, "densities"_a, "ratio"_a,
             "threads"_a = 1);
  module.def("survey", &survey, "samples"_a, py::kw_only(), "euclidean"_a, "threads"_a = 1);
  module.def("pair_means", &pair_means, "indices"_a, "pairs"_a, "k"_a, py::kw_only(),
             "models"_a = nullptr, "regularization"_a = 0.0, "threads"_a = 1);
}

}  // namespace nnkl
