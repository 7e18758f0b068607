#include "bindings/bindings.hpp"
#include "loops/dependence.hpp"
#include "loops/label_sums.hpp"
#include "loops/shuffle.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

Doubles sums(const Singles& labels, Int first, const Ints& neighbours, const Singles& features,
             Int band, int threads) {
  require(labels.ndim() == 3 && labels.shape(2) == kLabellingsInGroup,
          "labels has the wrong shape");
  require(neighbours.ndim() == 2 && features.ndim() == 2, "a graph is given as two matrices");
  const Int groups = labels.shape(0), nodes = labels.shape(1), count = neighbours.shape(0);
  require_shape(features, {count, features.shape(1)}, "features");
  require(first >= 0 && first <= nodes - count, "the part must lie within the graph");
  require(band >= 0 && band <= features.shape(1), "band must be at most the number of features");
  as_row_numbers(Ints(neighbours.attr("ravel")()), kNoRow, nodes);
  const GraphPart part{
      first, count, neighbours.data(), neighbours.shape(1), features.data(), features.shape(1),
      band};
  Doubles result({groups * kLabellingsInGroup, part.sum_count()});
  double* out = result.mutable_data();
  const ReleasedGil released;
  label_sums(part, labels.data(), groups, nodes, out, threads);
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
  module.def("label_sums", &sums, "labels"_a, "first"_a, "neighbours"_a, "features"_a, "band"_a,
             py::kw_only(), "threads"_a = 1);
}

}  // namespace nnkl
