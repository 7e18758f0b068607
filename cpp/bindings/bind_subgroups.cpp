#include "bindings/bindings.hpp"
#include "subgroups/beam.hpp"
#include "subgroups/bins.hpp"
#include "subgroups/count.hpp"

namespace nnkl {
namespace {

using Bytes = Array<std::uint8_t>;

Codes as_codes(const Bytes& array, const Ints& sizes) {
  require(array.ndim() == 2, "codes must be a matrix");
  require_shape(sizes, {array.shape(1)}, "sizes");
  const Codes codes{array.data(), array.shape(0),
                    as_row_numbers(sizes, 0, 257 - Codes::kExtraCodes)};
  std::vector<std::uint8_t> largest(codes.dim());
  for (Int row = 0; row < codes.count; ++row) {
    std::transform(largest.begin(), largest.end(), codes[row], largest.begin(),
                   [](std::uint8_t a, std::uint8_t b) { return std::max(a, b); });
  }
  const auto fits = [](Int code, Int size) { return code < size + Codes::kExtraCodes; };
  require(std::ranges::equal(largest, codes.sizes, fits), "a code is out of range");
  return codes;
}

template <class T>
std::span<const T> as_vector(const Array<T>& array) {
  require(array.ndim() == 1, "a column must be a vector");
  return {array.data(), static_cast<std::size_t>(array.size())};
}

Bytes bins_of_values(const Doubles& value_array, const Doubles& edge_array) {
  const auto values = as_vector(value_array);
  const auto edges = as_vector(edge_array);
  require(edges.size() < 256, "there are too many edges");
  Bytes bins(value_array.size());
  std::uint8_t* out = bins.mutable_data();
  {
    const ReleasedGil released;
    find_bins(values, edges, out);
  }
  return bins;
}

Doubles interpolated(const Doubles& value_array, const Doubles& knot_array,
                     const Doubles& heights) {
  const auto values = as_vector(value_array);
  const auto knots = as_vector(knot_array);
  require(knots.size() >= 2, "a line needs two knots");
  require_shape(heights, {knot_array.size()}, "heights");
  Doubles result(value_array.size());
  double* out = result.mutable_data();
  {
    const ReleasedGil released;
    interpolate(values, knots, heights.data(), out);
  }
  return result;
}

Ints cross_table(const Bytes& first_array, const Bytes& second, Int side) {
  const auto first = as_vector(first_array);
  require_shape(second, {first_array.size()}, "second");
  require(side >= 1 && side <= 256, "side is out of range");
  Ints table({side, side});
  Int* out = table.mutable_data();
  {
    const ReleasedGil released;
    std::fill_n(out, side * side, 0);
    add_cross_table(first, second.data(), side, out);
  }
  return table;
}

Ints counts_of_rules(const Bytes& code_array, const Ints& sizes, const Ints& rules) {
  const Codes codes = as_codes(code_array, sizes);
  require(rules.ndim() == 3, "rules has the wrong shape");
  require_shape(rules, {rules.shape(0), kRangesInRule, 3}, "rules");
  std::vector<CodeRange> ranges;
  for (const Int* entry = rules.data(); entry != rules.data() + rules.size(); entry += 3) {
    const CodeRange range{entry[0], entry[1], entry[2]};
    require(range.column >= 0 && range.column < codes.dim() && range.first >= 0 &&
                range.first <= range.last && range.last <= codes.sizes[range.column],
            "a rule is out of range");
    ranges.push_back(range);
  }
  Ints counts(rules.shape(0));
  Int* out = counts.mutable_data();
  {
    const ReleasedGil released;
    count_rules(codes, ranges, out);
  }
  return counts;
}

// Each rule as ({column: [code, ...]}, score, cost, discount).
py::list best_rules(const Bytes& code_array, const Ints& sizes, const Array<bool>& is_ordered,
                    const Ints& columns, const Array<std::int8_t>& classes, Int class_count,
                    const Doubles& weights, Int x_count, Int depth, Int width, Int results,
                    std::pair<double, double> discounts, int threads) {
  const Codes codes = as_codes(code_array, sizes);
  require_shape(is_ordered, {codes.dim()}, "is_ordered");
  require_shape(classes, {codes.count}, "classes");
  require_shape(weights, {codes.count}, "weights");
  require_finite({weights.data(), codes.count, 1});
  require(class_count >= 1 && class_count <= kMaxClasses, "class_count is out of range");
  const auto is_class = [&](Int row_class) { return row_class < class_count; };
  require(std::all_of(classes.data(), classes.data() + codes.count, is_class),
          "a class is out of range");
  require(width >= 1 && results >= 1, "width and results must be positive");
  const ScanOutcome outcome{classes.data(), weights.data(), class_count, x_count};
  const BeamOptions options{
      as_row_numbers(columns, 0, codes.dim()), is_ordered.data(), depth, width, results,
      {discounts.first, discounts.second}};

  std::vector<ScoredRule> rules;
  {
    const ReleasedGil released;
    rules = search_rules(codes, outcome, options, threads);
  }
  py::list converted;
  for (const ScoredRule& rule : rules) {
    py::dict conditions;
    for (const Condition& condition : rule.conditions) {
      py::list selected;
      for (std::size_t code = 0; code < condition.codes.size(); ++code) {
        if (condition.codes[code]) selected.append(code);
      }
      conditions[py::int_(condition.column)] = selected;
    }
    converted.append(py::make_tuple(conditions, rule.score, rule.cost, rule.discount));
  }
  return converted;
}

}  // namespace

void bind_subgroups(py::module_& module) {
  module.attr("MAX_CLASSES") = kMaxClasses;
  module.def("find_bins", &bins_of_values, "values"_a, "edges"_a);
  module.def("interpolate", &interpolated, "values"_a, "knots"_a, "heights"_a);
  module.def("cross_table", &cross_table, "first"_a, "second"_a, "side"_a);
  module.def("count_rules", &counts_of_rules, "codes"_a, "sizes"_a, "rules"_a);
  module.def("search_rules", &best_rules, "codes"_a, "sizes"_a, "is_ordered"_a, "columns"_a,
             "classes"_a, "class_count"_a, "weights"_a, "x_count"_a, py::kw_only(), "depth"_a,
             "width"_a, "results"_a, "discounts"_a, "threads"_a = 1);
}

}  // namespace nnkl
