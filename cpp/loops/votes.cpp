#include "loops/votes.hpp"

#include <algorithm>
#include <vector>

#include "parallel.hpp"
#include "search/filter.hpp"
#include "search/metric.hpp"

namespace nnkl {
namespace {

struct VoteWorkspace {
  std::vector<Visit> visits;
  AlignedFloats scratch;
};

void order_visits(const Ballot& ballot, Int row, std::vector<Visit>& visits) {
  const Rows chosen = ballot.chosen;
  visits.clear();
  for (Int other = 0; other < chosen.count; ++other) {
    if (other == row || (ballot.units && ballot.units[other] == ballot.units[row])) continue;
    const double squared = squared_distance(chosen[other], chosen[row], chosen.dim, nullptr);
    const bool agrees = ballot.classes[other] == ballot.classes[row];
    visits.push_back({static_cast<float>(squared), agrees, other});
  }
  if (chosen.dim > 0) std::ranges::sort(visits, {}, &Visit::squared);
}

}  // namespace

void count_votes(const Ballot& ballot, std::span<const Int> rows, std::int32_t* voters,
                 std::int32_t* own_class, const InstructionSet& instructions, int threads) {
  const Int count = ballot.chosen.count;
  parallel_for<VoteWorkspace>(std::ssize(rows), threads, [&](Int i, VoteWorkspace& workspace) {
    auto& [visits, scratch] = workspace;
    order_visits(ballot, rows[i], visits);
    scratch.resize((ballot.k + count) * kVoteTile);
    const Walk walk{visits.data(), std::ssize(visits), rows[i], ballot.k, scratch.data()};
    for (Int tile = 0; tile < ballot.tiles; ++tile) {
      const Int at = (i * ballot.tiles + tile) * kVoteTile;
      instructions.count_votes(walk, ballot.candidates + tile * count * kVoteTile, voters + at,
                               own_class + at);
    }
  });
}

}  // namespace nnkl
