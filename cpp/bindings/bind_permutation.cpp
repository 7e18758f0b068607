#include "bindings/bindings.hpp"
#include "loops/dependence.hpp"
#include "loops/label_sums.hpp"
#include "loops/shuffle.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

// `per_node` is a matrix with a row for each node of the part.
LabelledPart as_part(const Singles& labels, Int first, const py::array& per_node) {
  require(labels.ndim() == 3 && labels.shape(2) == kLabellingsInGroup,
          "labels has the wrong shape");
  require(per_node.ndim() == 2, "the part's nodes are given as a matrix");
  const Int count = per_node.shape(0);
  require(first >= 0 && first <= labels.shape(1) - count, "the part must lie within the nodes");
  return {labels.data(), labels.shape(0), labels.shape(1), first, count};
}

Doubles sum_over_edges(const Singles& labels, Int first, const Ints& neighbours, const Ints& sizes,
                       int threads) {
  const LabelledPart part = as_part(labels, first, neighbours);
  const Int k = neighbours.shape(1);
  as_row_numbers(Ints(neighbours.attr("ravel")()), kNoRow, part.nodes);
  const std::span<const Int> rising = as_row_numbers(sizes, 0, k + 1);
  require(std::ranges::is_sorted(rising), "sizes must rise");
  Doubles result({part.groups * kLabellingsInGroup, Int{sizes.size()}});
  double* out = result.mutable_data();
  const ReleasedGil released;
  edge_sums(part, neighbours.data(), k, rising, out, threads);
  return result;
}

Doubles sum_over_features(const Singles& labels, Int first, const Singles& features, Int band,
                          int threads) {
  const LabelledPart part = as_part(labels, first, features);
  const Int width = features.shape(1);
  require(band >= 0 && band <= width, "band must be at most the number of features");
  Doubles result({part.groups * kLabellingsInGroup, feature_sum_count(width, band)});
  double* out = result.mutable_data();
  const ReleasedGil released;
  feature_sums(part, features.data(), width, band, out, threads);
  return result;
}

Category as_category(const Ints& codes, const Doubles& shares) {
  return {as_row_numbers(codes, 0, shares.size()), std::span(shares.data(), shares.size())};
}

Doubles sum_over_cells(const Ints& x_codes, const Doubles& x_shares, const Ints& z_codes,
                       const Doubles& z_shares, const Ints& partners, const Singles& weights,
                       int threads) {
  const Category x = as_category(x_codes, x_shares);
  const Category z = as_category(z_codes, z_shares);
  require(partners.ndim() == 2, "partners has the wrong shape");
  const Int count = partners.shape(0);
  require_shape(partners, {count, x_codes.size()}, "partners");
  require_shape(weights, {count, x_codes.size()}, "weights");
  as_row_numbers(Ints(partners.attr("ravel")()), 0, z_codes.size());
  Doubles result(count);
  double* out = result.mutable_data();
  const ReleasedGil released;
  pearson_sums(x, z, partners.data(), weights.data(), count, out, threads);
  return result;
}

// One permutation of the values for each seed.
Singles shuffled(const Singles& values, const Ints& seeds, int threads) {
  require(values.ndim() == 1 && seeds.ndim() == 1, "values and seeds must be vectors");
  const Int size = values.size();
  Singles result({Int{seeds.size()}, size});
  float* out = result.mutable_data();
  const ReleasedGil released;
  parallel_for(seeds.size(), threads, [&](Int at) {
    std::copy_n(values.data(), size, out + at * size);
    shuffle(std::span(out + at * size, size), seeds.data()[at]);
  });
  return result;
}

Ints dependence_lags(const Doubles& array, int threads) {
  const Rows rows = as_rows(array);
  Ints lags(rows.dim);
  Int* out = lags.mutable_data();
  const ReleasedGil released;
  parallel_for(rows.dim, rows.count < 10'000 ? 1 : threads,
               [&](Int column) { out[column] = dependence_lag(rows, column); });
  return lags;
}

}  // namespace

void bind_permutation(py::module_& module) {
  module.attr("LABELLINGS_IN_GROUP") = kLabellingsInGroup;
  module.def("dependence_lags", &dependence_lags, "rows"_a, "threads"_a = 1);
  module.def(
      "may_depend",
      [](const Doubles& array) {
        const Rows rows = as_rows(array);
        const ReleasedGil released;
        return may_depend(rows);
      },
      "rows"_a);
  module.def("shuffled", &shuffled, "values"_a, "seeds"_a, py::kw_only(), "threads"_a = 1);
  module.def("edge_sums", &sum_over_edges, "labels"_a, "first"_a, "neighbours"_a, "sizes"_a,
             py::kw_only(), "threads"_a = 1);
  module.def("feature_sums", &sum_over_features, "labels"_a, "first"_a, "features"_a, "band"_a,
             py::kw_only(), "threads"_a = 1);
  module.def("pearson_sums", &sum_over_cells, "x_codes"_a, "x_shares"_a, "z_codes"_a, "z_shares"_a,
             "partners"_a, "weights"_a, py::kw_only(), "threads"_a = 1);
}

}  // namespace nnkl
