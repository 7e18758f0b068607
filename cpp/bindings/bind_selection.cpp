#include "bindings/bindings.hpp"
#include "loops/votes.hpp"

namespace nnkl {
namespace {

using Counts = Array<std::int32_t>;

std::pair<Counts, Counts> votes(const Doubles& chosen, const Singles& candidates,
                                const Ints& classes, const Ints& row_array, Int k,
                                const std::optional<Ints>& units,
                                const std::optional<std::string>& simd, int threads) {
  require(chosen.ndim() == 2 && candidates.ndim() == 3, "chosen or candidates has the wrong shape");
  const Int count = chosen.shape(0);
  const Int tiles = candidates.shape(0);
  require_shape(candidates, {tiles, count, kVoteTile}, "candidates");
  require_shape(classes, {count}, "classes");
  if (units) require_shape(*units, {count}, "units");
  require(k >= 1 && k < count, "k must be at least 1, and less than the number of rows");
  require(count <= INT32_MAX, "there are too many rows to count");
  const auto rows = as_row_numbers(row_array, 0, count);

  const InstructionSet& instructions = simd ? instruction_set_named(*simd) : nnkl::simd();
  const Ballot ballot{{chosen.data(), count, chosen.shape(1)},
                      candidates.data(),
                      tiles,
                      classes.data(),
                      units ? units->data() : nullptr,
                      k};
  const std::vector<Int> shape{std::ssize(rows), tiles * kVoteTile};
  Counts voters(shape), own_class(shape);
  std::int32_t *voters_out = voters.mutable_data(), *own_out = own_class.mutable_data();
  {
    const ReleasedGil released;
    count_votes(ballot, rows, voters_out, own_out, instructions, threads);
  }
  return {voters, own_class};
}

}  // namespace

void bind_selection(py::module_& module) {
  module.attr("VOTE_TILE") = kVoteTile;
  module.def("count_votes", &votes, "chosen"_a, "candidates"_a, "classes"_a, "rows"_a, "k"_a,
             py::kw_only(), "units"_a = py::none(), "simd"_a = py::none(), "threads"_a = 1);
}

}  // namespace nnkl
