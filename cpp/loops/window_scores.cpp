#include "loops/window_scores.hpp"

#include <numeric>

#include "loops/neighbour_terms.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

struct Window {
  std::unique_ptr<Index> index;
  Model model;
};

struct Workspace {
  TermsWorkspace search;
  std::vector<double> terms;
};

Window window_at(const WindowPairs& pairs, Int at) {
  const Int dim = pairs.dim;
  IndexOptions options;
  options.euclidean = !pairs.precisions;
  auto index = make_index({pairs.rows + at * pairs.window * dim, pairs.window, dim}, options);
  if (options.euclidean) return {std::move(index), {}};
  return {
      std::move(index),
      {1, dim, pairs.log_weights + at, pairs.means + at * dim, pairs.precisions + at * dim * dim}};
}

double divergence(const Window& own, const Window& other, const ScoreOptions& options,
                  std::span<const Int> rows, Workspace& workspace) {
  const ModelPair models{own.model, other.model, options.regularization};
  const Comparison comparison{*own.index, *other.index,
                              own.index->is_euclidean() ? nullptr : &models, nullptr, options.k};
  check(comparison);
  auto& [search, terms] = workspace;
  terms.resize(rows.size());
  neighbour_terms(comparison, rows, terms.data(), search);
  return std::accumulate(terms.begin(), terms.end(), 0.0) / std::ssize(terms);
}

}  // namespace

void window_scores(const WindowPairs& pairs, const ScoreOptions& options, double* scores,
                   int threads) {
  std::vector<Int> rows(pairs.window);
  std::iota(rows.begin(), rows.end(), 0);
  parallel_for<Workspace>(pairs.count, threads, [&](Int pair, Workspace& workspace) {
    const Window first = window_at(pairs, 2 * pair), second = window_at(pairs, 2 * pair + 1);
    scores[pair] = divergence(first, second, options, rows, workspace);
    if (options.symmetric) scores[pair] += divergence(second, first, options, rows, workspace);
  });
}

}  // namespace nnkl
