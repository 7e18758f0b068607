#include "loops/local_nearest.hpp"

#include <limits>
#include <stdexcept>
#include <vector>

#include "parallel.hpp"

namespace nnkl {
namespace {

struct Workspace {
  MetricBuilder builder;
  std::vector<Metric> metrics;
  std::vector<Query> queries;
  std::vector<Neighbour> nearest;
  SearchWorkspace search;
};

void check(const LocalSearch& search) {
  const Int dim = search.points.dim;
  const ModelPair* models = search.models;
  if (search.indices.empty() || search.k < 1) {
    throw std::invalid_argument("a search needs an index, and a k of at least 1");
  }
  if (models && (models->own.dim != dim || models->other.dim != dim)) {
    throw std::invalid_argument("the models must have the points' columns");
  }
  for (const Index* index : search.indices) {
    if (index->rows().dim != dim || index->is_euclidean() == bool(models)) {
      throw std::invalid_argument(
          "each index must have the points' columns, and be Euclidean exactly without models");
    }
  }
}

void search_tile(const LocalSearch& search, Int first, Int size, double* squared,
                 Workspace& workspace) {
  const auto& [indices, points, leave_out, models, count_ratios, k] = search;
  workspace.metrics.resize(models ? size : 0);
  for (Int i = 0; i < size && models; ++i) {
    workspace.builder.build(*models, points[first + i], count_ratios[first + i],
                            workspace.metrics[i]);
  }
  for (Int at = first; const Index* index : indices) {
    workspace.nearest.assign(size * k, {std::numeric_limits<double>::infinity(), kNoRow});
    workspace.queries.clear();
    for (Int i = 0; i < size; ++i) {
      const Int wanted = std::min(k, index->rows().count - (leave_out[at + i] != kNoRow));
      if (wanted == 0) continue;
      workspace.queries.emplace_back(points[first + i], models ? &workspace.metrics[i] : nullptr,
                                     leave_out[at + i], wanted, &workspace.nearest[i * k]);
    }
    if (!workspace.queries.empty()) index->search(workspace.queries, workspace.search);
    for (Int i = 0; i < size * k; ++i) squared[at * k + i] = workspace.nearest[i].squared;
    at += points.count;
  }
}

}  // namespace

void local_nearest(const LocalSearch& search, double* squared, int threads) {
  check(search);
  parallel_tiles<Workspace>(search.points.count, tile_size(*search.indices[0]), threads,
                            [&](Int first, Int size, Workspace& workspace) {
                              search_tile(search, first, size, squared, workspace);
                            });
}

}  // namespace nnkl
