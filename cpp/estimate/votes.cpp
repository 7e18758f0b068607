#include "estimate/votes.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <vector>

#include "parallel.hpp"
#include "search/metric.hpp"

namespace nnkl {
namespace {

// The width that every 64-bit processor has.
constexpr Int kLanes = 4, kVectors = kVoteTile / kLanes;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Counts = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Tile = std::array<Floats, kVectors>;

struct Visit {
  float squared;  // over the chosen columns
  Int row;
};

struct Workspace {
  std::vector<Visit> visits;
  std::vector<Tile> squared, least;
};

Floats lesser(Floats a, Floats b) { return a < b ? a : b; }
Floats greater(Floats a, Floats b) { return a > b ? a : b; }

bool any(Counts mask) {
  std::uint64_t halves[2];
  std::memcpy(halves, &mask, sizeof mask);
  return halves[0] | halves[1];
}

Tile load(const float* values) {
  Tile tile;
  std::memcpy(&tile, values, sizeof tile);
  return tile;
}

void order_visits(Rows chosen, Int row, std::vector<Visit>& visits) {
  visits.clear();
  for (Int other = 0; other < chosen.count; ++other) {
    const double squared = squared_distance(chosen[other], chosen[row], chosen.dim, nullptr);
    if (other != row) visits.push_back({static_cast<float>(squared), other});
  }
  if (chosen.dim > 0) std::ranges::sort(visits, {}, &Visit::squared);
}

// Each lane of `least` stays sorted, and loses its largest entry.
void insert(const Tile& squared, std::vector<Tile>& least) {
  Tile below{};
  for (Tile& entry : least) {
    for (Int v = 0; v < kVectors; ++v) {
      const Floats old = entry[v];
      entry[v] = lesser(greater(below[v], squared[v]), old);
      below[v] = old;
    }
  }
}

// Leaves the k least squared distances in `least`, and returns how many visits that took.
Int walk(const float* columns, Int row, Int k, Workspace& workspace) {
  auto& [visits, distances, least] = workspace;
  Tile infinite;
  infinite.fill(Floats{} + std::numeric_limits<float>::infinity());
  least.assign(k, infinite);
  const Tile point = load(columns + row * kVoteTile);
  for (Int at = 0; at < std::ssize(visits); ++at) {
    const Tile other = load(columns + visits[at].row * kVoteTile);
    Tile squared;
    Counts in_reach{}, nearer{};
    for (Int v = 0; v < kVectors; ++v) {
      squared[v] = visits[at].squared + (other[v] - point[v]) * (other[v] - point[v]);
      in_reach |= visits[at].squared <= least.back()[v];
      nearer |= squared[v] < least.back()[v];
    }
    if (!any(in_reach)) return at;
    distances[at] = squared;
    if (any(nearer)) insert(squared, least);
  }
  return std::ssize(visits);
}

void count_tile(const Ballot& ballot, Int tile, Int row, std::int32_t* voters,
                std::int32_t* own_class, Workspace& workspace) {
  const float* columns = ballot.candidates + tile * ballot.chosen.count * kVoteTile;
  const Int visited = walk(columns, row, ballot.k, workspace);
  const Tile rim = workspace.least.back();
  std::array<Counts, kVectors> all{}, own{};
  for (Int at = 0; at < visited; ++at) {
    const std::int32_t agrees = ballot.classes[workspace.visits[at].row] == ballot.classes[row];
    for (Int v = 0; v < kVectors; ++v) {
      const Counts inside = workspace.squared[at][v] <= rim[v];
      all[v] += inside & 1;
      own[v] += inside & agrees;
    }
  }
  std::memcpy(voters, &all, sizeof all);
  std::memcpy(own_class, &own, sizeof own);
}

}  // namespace

void count_votes(const Ballot& ballot, std::span<const Int> rows, std::int32_t* voters,
                 std::int32_t* own_class, int threads) {
  parallel_for<Workspace>(std::ssize(rows), threads, [&](Int i, Workspace& workspace) {
    order_visits(ballot.chosen, rows[i], workspace.visits);
    workspace.squared.resize(workspace.visits.size());
    for (Int tile = 0; tile < ballot.tiles; ++tile) {
      const Int at = (i * ballot.tiles + tile) * kVoteTile;
      count_tile(ballot, tile, rows[i], voters + at, own_class + at, workspace);
    }
  });
}

}  // namespace nnkl
