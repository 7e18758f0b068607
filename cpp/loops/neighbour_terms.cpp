#include "loops/neighbour_terms.hpp"

#include <cmath>
#include <stdexcept>

#include "parallel.hpp"

namespace nnkl {
namespace {

void tile_terms(const Comparison& comparison, std::span<const Int> rows, double* terms,
                TermsWorkspace& workspace) {
  // With OpenMP, clang lets no lambda capture a structured binding.
  const Index &own = comparison.own, &other = comparison.other;
  const ModelPair* models = comparison.models;
  const Int* duplicates = comparison.duplicates;
  const Rows points = own.rows();
  const Int count = std::ssize(rows), k = comparison.k;
  const auto duplicate = [&](Int i) { return duplicates ? duplicates[rows[i]] : kNoRow; };
  const auto ours = [&](Int i) { return own.weights().without(rows[i]); };
  const auto theirs = [&](Int i) { return other.weights().without(duplicate(i)); };

  if (models) {
    if (std::ssize(workspace.metrics) < count) workspace.metrics.resize(count);
    workspace.points.resize(count);
    for (Int i = 0; i < count; ++i) {
      workspace.points[i] = {points[rows[i]], theirs(i).size / ours(i).size};
    }
    workspace.builder.build(*models, workspace.points, workspace.metrics.data());
  }
  const auto search = [&](const Index& index, const auto& leave_out, std::vector<Neighbour>& out) {
    out.resize(count * k);
    workspace.queries.clear();
    for (Int i = 0; i < count; ++i) {
      const Metric* metric = models ? &workspace.metrics[i] : nullptr;
      workspace.queries.emplace_back(points[rows[i]], metric, leave_out(i), k, &out[i * k]);
    }
    index.search(workspace.queries, workspace.search);
  };
  search(own, [&](Int i) { return rows[i]; }, workspace.own_nearest);
  search(other, duplicate, workspace.other_nearest);

  for (Int i = 0; i < count; ++i) {
    double sum = 0;
    for (Int at = i * k; at < (i + 1) * k; ++at) {
      sum += std::log(workspace.other_nearest[at].squared / workspace.own_nearest[at].squared);
    }
    terms[i] = 0.5 * points.dim * sum / k + std::log(theirs(i).weight / ours(i).weight);
  }
}

}  // namespace

void check(const Comparison& comparison) {
  const auto& [own, other, models, duplicates, k] = comparison;
  const Int dim = own.rows().dim;
  if (other.rows().dim != dim || (models && (models->own.dim != dim || models->other.dim != dim))) {
    throw std::invalid_argument("the samples and models must have the same columns");
  }
  if (own.is_euclidean() == bool(models) || other.is_euclidean() == bool(models)) {
    throw std::invalid_argument("the indices must be Euclidean exactly when there are no models");
  }
  if (k < 1 || k >= own.rows().count || k > other.rows().count - bool(duplicates)) {
    throw std::invalid_argument("k must be at least 1, and no more than the rows to search");
  }
}

void neighbour_terms(const Comparison& comparison, std::span<const Int> rows, double* terms,
                     TermsWorkspace& workspace) {
  const Int tile = tile_size(comparison.own), count = std::ssize(rows);
  for (Int first = 0; first < count; first += tile) {
    tile_terms(comparison, rows.subspan(first, std::min(tile, count - first)), terms + first,
               workspace);
  }
}

void neighbour_terms(const Comparison& comparison, std::span<const Int> rows, double* terms,
                     int threads) {
  parallel_tiles<TermsWorkspace>(std::ssize(rows), tile_size(comparison.own), threads,
                                 [&](Int first, Int size, TermsWorkspace& workspace) {
                                   tile_terms(comparison, rows.subspan(first, size), terms + first,
                                              workspace);
                                 });
}

}  // namespace nnkl
