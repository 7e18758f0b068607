#include <numeric>
#include <tuple>

#include "bindings/bindings.hpp"
#include "loops/candidates.hpp"
#include "loops/votes.hpp"

namespace nnkl {
namespace {

using Gaussians = std::tuple<Doubles, Doubles, Doubles>;
using Counts = Array<std::int32_t>;

Doubles information(const Doubles& chosen, const Doubles& candidate_array, const Ints& size_array,
                    Int k, const std::optional<Gaussians>& gaussians, double regularization,
                    int threads) {
  const Rows candidates = as_rows(candidate_array);
  const Int count = candidates.dim;
  require(chosen.ndim() == 2 && chosen.shape(0) == count, "chosen has the wrong shape");
  require(k >= 1 && k < count, "k must be at least 1, and less than the number of rows");
  const auto sizes = as_row_numbers(size_array, 0, count + 1);
  require(std::reduce(sizes.begin(), sizes.end()) == count, "class_sizes must add up to the rows");
  require(std::ranges::min(sizes) > k, "each class needs more than k rows");

  std::optional<CandidateModels> models;
  if (gaussians) {
    const auto& [log_weights, means, precisions] = *gaussians;
    const Int components = candidates.count * std::ssize(sizes), dim = chosen.shape(1) + 1;
    require_shape(log_weights, {components}, "log_weights");
    require_shape(means, {components, dim}, "means");
    require_shape(precisions, {components, dim, dim}, "precisions");
    models = CandidateModels{log_weights.data(), means.data(), precisions.data(), regularization};
  }
  const SelectionStep step{
      {chosen.data(), count, chosen.shape(1)}, candidates, sizes, models ? &*models : nullptr, k};
  Doubles result(candidates.count);
  double* out = result.mutable_data();
  {
    const ReleasedGil released;
    candidate_information(step, out, threads);
  }
  return result;
}

std::pair<Counts, Counts> votes(const Doubles& chosen, const Singles& candidates,
                                const Ints& classes, const Ints& row_array, Int k,
                                const std::optional<std::string>& simd, int threads) {
  require(chosen.ndim() == 2 && candidates.ndim() == 3, "chosen or candidates has the wrong shape");
  const Int count = chosen.shape(0), tiles = candidates.shape(0);
  require_shape(candidates, {tiles, count, kVoteTile}, "candidates");
  require_shape(classes, {count}, "classes");
  require(k >= 1 && k < count, "k must be at least 1, and less than the number of rows");
  require(count <= INT32_MAX, "there are too many rows to count");
  const auto rows = as_row_numbers(row_array, 0, count);

  const Kernels& kernels = simd ? kernels_named(*simd) : default_kernels();
  const Ballot ballot{
      {chosen.data(), count, chosen.shape(1)}, candidates.data(), tiles, classes.data(), k};
  const std::vector<Int> shape{std::ssize(rows), tiles * kVoteTile};
  Counts voters(shape), own_class(shape);
  std::int32_t *voters_out = voters.mutable_data(), *own_out = own_class.mutable_data();
  {
    const ReleasedGil released;
    count_votes(ballot, rows, voters_out, own_out, kernels, threads);
  }
  return {voters, own_class};
}

}  // namespace

void bind_selection(py::module_& module) {
  module.def("candidate_information", &information, "chosen"_a, "candidates"_a, "class_sizes"_a,
             "k"_a, py::kw_only(), "gaussians"_a = py::none(), "regularization"_a = 0.0,
             "threads"_a = 1);
  module.attr("VOTE_TILE") = kVoteTile;
  module.def("count_votes", &votes, "chosen"_a, "candidates"_a, "classes"_a, "rows"_a, "k"_a,
             py::kw_only(), "simd"_a = py::none(), "threads"_a = 1);
}

}  // namespace nnkl
