#include <numeric>

#include "bindings/bindings.hpp"
#include "loops/rank_boxes.hpp"

namespace nnkl {
namespace {

RankedColumn as_ranked(const Ints& ranks, Int rows, bool is_category) {
  require_shape(ranks, {rows}, "ranks");
  return {ranks.data(), std::ranges::max(as_row_numbers(ranks, 0, rows)) + 1, is_category};
}

Doubles terms_of_boxes(const Ints& x, const Ints& z, bool x_is_category, bool z_is_category,
                       const Doubles& counts, const std::optional<Doubles>& masses,
                       const std::vector<Int>& orders) {
  const Int rows = counts.size();
  require(rows > 0 && rows <= INT32_MAX, "there are too few rows, or too many");
  require(z_is_category || !x_is_category, "x may be a category only if z is one");
  require(!orders.empty() && orders[0] > 0 && std::ranges::is_sorted(orders),
          "orders must be positive and ascend");
  const auto is_count = [](double count) { return count >= 1 && count == std::floor(count); };
  const std::span<const double> all_counts(counts.data(), rows);
  // Beyond 2^53, sums of counts are no longer exact.
  require(std::ranges::all_of(all_counts, is_count) &&
              std::reduce(all_counts.begin(), all_counts.end()) < 0x1p53,
          "counts must be positive whole numbers, with a sum below 2**53");
  if (masses) require_shape(*masses, {rows}, "masses");

  const RankedPair pair{rows, as_ranked(x, rows, x_is_category), as_ranked(z, rows, z_is_category),
                        counts.data(), masses ? masses->data() : nullptr};
  Doubles terms({static_cast<Int>(orders.size()), rows});
  double* out = terms.mutable_data();
  {
    const ReleasedGil released;
    box_terms(pair, orders, out);
  }
  return terms;
}

}  // namespace

void bind_information(py::module_& module) {
  module.def("box_terms", &terms_of_boxes, "x"_a, "z"_a, "x_is_category"_a, "z_is_category"_a,
             "counts"_a, "masses"_a, "orders"_a);
}

}  // namespace nnkl
