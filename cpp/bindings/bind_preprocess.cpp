#include "bindings/bindings.hpp"
#include "parallel.hpp"
#include "preprocess/association.hpp"
#include "preprocess/cells.hpp"
#include "preprocess/ranks.hpp"
#include "preprocess/scan.hpp"
#include "preprocess/sorting.hpp"

namespace nnkl {
namespace {

SampleScan scan(const std::vector<Doubles>& arrays, int threads) {
  require(!arrays.empty(), "there must be a sample");
  std::vector<Rows> samples;
  for (const Doubles& array : arrays) {
    const Rows rows = samples.emplace_back(as_rows(array));
    require(rows.dim == samples[0].dim && rows.count > 0,
            "the samples must have rows, and the same columns");
  }
  const ReleasedGil released;
  return scan_samples(samples, threads);
}

// A getter of one of SampleScan's vectors, as a flat array that keeps the SampleScan alive; None if
// it is empty.
template <class T>
auto view(std::vector<T> SampleScan::* member) {
  return [member](const py::object& self) -> py::object {
    const std::vector<T>& values = self.cast<const SampleScan&>().*member;
    if (values.empty()) return py::none();
    return Array<T>(std::ssize(values), values.data(), self);
  };
}

// The rows, which are overwritten; the cells of each column that was spread; and the seed used.
py::tuple spread_ties(Doubles array, const std::vector<Int>& columns, Spreading options,
                      int threads) {
  const Rows rows = as_rows(array);
  const auto is_valid = [&](Int column) { return column >= 0 && column < rows.dim; };
  require(std::ranges::all_of(columns, is_valid) &&
              std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end(),
          "columns must exist and increase");
  double* data = array.mutable_data();
  std::vector<std::vector<Cell>> cells(columns.size());
  {
    const ReleasedGil released;
    options.seed = seed_from_order(rows, options.seed);
    parallel_for(std::ssize(columns), column_threads(rows.count, threads), [&](Int at) {
      cells[at] = spread_column(data, rows.count, rows.dim, columns[at], options);
    });
  }
  py::dict by_column;
  for (Int at = 0; at < std::ssize(columns); ++at) {
    const Int count = std::ssize(cells[at]);
    if (count) by_column[py::int_(columns[at])] = Doubles({count, Int{4}}, &cells[at][0].low);
  }
  return py::make_tuple(array, by_column, options.seed);
}

Array<std::uint64_t> hash_rows(const Doubles& array) {
  const Rows rows = as_rows(array);
  Array<std::uint64_t> keys(rows.count);
  std::uint64_t* out = keys.mutable_data();
  {
    const ReleasedGil released;
    for (Int i = 0; i < rows.count; ++i) out[i] = hash_row(rows[i], rows.dim);
  }
  return keys;
}

py::tuple associations_of(const std::vector<Ints>& factor_arrays, const Doubles& numbers,
                          bool with_pairs) {
  require(numbers.ndim() == 2 && numbers.shape(0) > 0, "numbers has the wrong shape");
  const Rows rows{numbers.data(), numbers.shape(0), numbers.shape(1)};
  constexpr Int kMostCodes = 1024;  // which bounds a table of two factors
  std::vector<LevelCodes> factors;
  for (const Ints& array : factor_arrays) {
    require_shape(array, {rows.count}, "a factor");
    const auto codes = as_row_numbers(array, -1, kMostCodes);
    factors.emplace_back(codes.begin(), codes.end());
  }
  Associations found;
  {
    const ReleasedGil released;
    found = find_associations(std::move(factors), rows, with_pairs);
  }
  const Int variables = std::ssize(found.levels);
  return py::make_tuple(
      Doubles({Int{std::ssize(factor_arrays)}, variables}, found.chi_squares.data()),
      Ints(variables, found.levels.data()));
}

py::tuple rank_masses_of(const Doubles& values, const std::optional<Doubles>& weights) {
  const Int count = values.size();
  require_shape(values, {count}, "values");
  require_finite({values.data(), count, 1});
  if (weights) require_shape(*weights, {count}, "weights");
  Doubles below(count), equal(count);
  {
    const ReleasedGil released;
    rank_masses(std::span(values.data(), count), weights ? weights->data() : nullptr,
                below.mutable_data(), equal.mutable_data());
  }
  return py::make_tuple(below, equal);
}

}  // namespace

void bind_preprocess(py::module_& module) {
  py::class_<SampleScan>(module, "SampleScan")
      .def_property_readonly("merged", view(&SampleScan::merged))
      .def_property_readonly("low", view(&SampleScan::low))
      .def_property_readonly("high", view(&SampleScan::high))
      .def_property_readonly("first_identical", view(&SampleScan::first_identical))
      .def_readonly("repeating", &SampleScan::repeating)
      .def_readonly("tied", &SampleScan::tied)
      .def_readonly("extreme", &SampleScan::extreme)
      .def_readonly("is_regular", &SampleScan::is_regular);
  module.def("scan", &scan, "samples"_a, "threads"_a = 1);
  module.def(
      "seed_from_order",
      [](const Doubles& rows, std::uint64_t seed) { return seed_from_order(as_rows(rows), seed); },
      "rows"_a, "seed"_a);
  module.def("find_associations", &associations_of, "factors"_a, "numbers"_a, "with_pairs"_a);
  module.def("rank_masses", &rank_masses_of, "values"_a, "weights"_a = py::none());
  module.def("hash_rows", &hash_rows, "rows"_a);
  module.def(
      "spread_ties",
      [](const Doubles& rows, const std::vector<Int>& columns, std::uint64_t seed, bool every_tie,
         double lone_width, int threads) {
        return spread_ties(rows, columns, {seed, every_tie, lone_width}, threads);
      },
      "rows"_a, "columns"_a, "seed"_a, "every_tie"_a, "lone_width"_a = 1.0, "threads"_a = 1);
}

}  // namespace nnkl
