#include "loops/pair_means.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "fixed_dim.hpp"
#include "loops/neighbour_terms.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

void moments(auto dim, Rows rows, double* __restrict mean, double* __restrict covariance) {
  const double share = 1 / static_cast<double>(rows.count);
  std::fill_n(mean, Int{dim}, 0.0);
  for (Int i = 0; i < rows.count; ++i) {
    for (Int j = 0; j < dim; ++j) mean[j] += share * rows[i][j];
  }
  std::fill_n(covariance, dim * dim, 0.0);
  for (Int i = 0; i < rows.count; ++i) {
    for (Int j = 0; j < dim; ++j) {
      const double step = rows[i][j] - mean[j];
      for (Int l = 0; l < dim; ++l) covariance[j * dim + l] += step * (rows[i][l] - mean[l]);
    }
  }
  for (Int at = 0; at < dim * dim; ++at) covariance[at] *= share;
}

// One sample or several, as they are searched. Their model is the mixture of their Gaussians.
struct SearchedPool {
  Int first, end;
  std::unique_ptr<Index> index = nullptr;
  std::vector<double> log_weights = {};
  Model model = {};
};

void build(SearchedPool& pool, const SampleSequence& samples, const Model* gaussians) {
  const Rows rows = samples.pooled(pool.first, pool.end);
  pool.index = make_index(rows, {.euclidean = !gaussians, .checkpoint = {}});
  if (!gaussians) return;
  for (Int i = pool.first; i < pool.end; ++i) {
    const double prior = static_cast<double>(samples.pooled(i, i + 1).count) / rows.count;
    pool.log_weights.push_back(gaussians->log_weights[i] + std::log(prior));
  }
  const Int dim = rows.dim;
  pool.model = {pool.end - pool.first, dim, pool.log_weights.data(),
                gaussians->means + pool.first * dim,
                gaussians->precisions + pool.first * dim * dim};
}

struct PairWorkspace {
  std::vector<Int> rows, duplicates;
  std::vector<double> terms;
  TermsWorkspace inner;
};

double mean_term(const SearchedPool& own, const SearchedPool& other, const PairOptions& options,
                 PairWorkspace& workspace) {
  auto& [rows, duplicates, terms, inner] = workspace;
  const Rows points = own.index->rows();
  rows.resize(points.count), duplicates.resize(points.count), terms.resize(points.count);
  for (Int i = 0; i < points.count; ++i) rows[i] = own.index->row_at(i);
  const Int offset = (points.data - other.index->rows().data) / points.dim;
  std::iota(duplicates.begin(), duplicates.end(), offset);
  const bool is_part = other.first <= own.first && own.first < other.end;
  const ModelPair models{own.model, other.model, options.regularization};
  const Comparison comparison{*own.index, *other.index, options.gaussians ? &models : nullptr,
                              is_part ? duplicates.data() : nullptr, options.k};
  check(comparison);
  neighbour_terms(comparison, rows, terms.data(), inner);
  return std::accumulate(terms.begin(), terms.end(), 0.0) / points.count;
}

}  // namespace

void sample_moments(const SampleSequence& samples, double* means, double* covariances,
                    int threads) {
  parallel_for(samples.count(), threads, [&](Int i) {
    with_fixed_dim(samples.rows.dim, [&](auto dim) {
      moments(dim, samples.pooled(i, i + 1), means + i * dim, covariances + i * dim * dim);
    });
  });
}

void pair_means(const SampleSequence& samples, std::span<const SamplePair> pairs,
                const PairOptions& options, double* means, int threads) {
  std::vector<SearchedPool> pools;  // each once, however many pairs it is in
  std::map<std::pair<Int, Int>, Int> numbers;
  const auto number = [&](Int first, Int end) {
    const auto [entry, is_new] = numbers.try_emplace({first, end}, std::ssize(pools));
    if (is_new) pools.push_back({first, end});
    return entry->second;
  };
  std::vector<std::pair<Int, Int>> sides;
  for (const auto [own, first, end] : pairs) {
    sides.push_back({number(own, own + 1), number(first, end)});
  }
  parallel_for(std::ssize(pools), threads,
               [&](Int i) { build(pools[i], samples, options.gaussians); });
  parallel_for<PairWorkspace>(std::ssize(pairs), threads, [&](Int i, PairWorkspace& workspace) {
    means[i] = mean_term(pools[sides[i].first], pools[sides[i].second], options, workspace);
  });
}

}  // namespace nnkl
