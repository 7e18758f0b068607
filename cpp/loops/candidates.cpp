#include "loops/candidates.hpp"

#include <cmath>
#include <numeric>
#include <vector>

#include "loops/neighbour_terms.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

struct Workspace {
  std::vector<double> rows, terms, pooled_weights;
  TermsWorkspace neighbours;
};

Rows join_columns(Rows chosen, const double* candidate, std::vector<double>& storage) {
  storage.resize(chosen.count * (chosen.dim + 1));
  double* out = storage.data();
  for (Int row = 0; row < chosen.count; ++row) {
    out = std::copy_n(chosen[row], chosen.dim, out);
    *out++ = candidate[row];
  }
  return {storage.data(), chosen.count, chosen.dim + 1};
}

Model class_model(const CandidateModels& models, Int at, Int dim) {
  return {1, dim, models.log_weights + at, models.means + at * dim,
          models.precisions + at * dim * dim};
}

// The classes' Gaussians lie side by side, so their mixture needs only new weights.
Model pooled_model(const SelectionStep& step, Int candidate, std::vector<double>& weights) {
  const Int classes = std::ssize(step.class_sizes);
  Model pooled = class_model(*step.models, candidate * classes, step.chosen.dim + 1);
  weights.resize(classes);
  for (Int c = 0; c < classes; ++c) {
    const double prior = static_cast<double>(step.class_sizes[c]) / step.chosen.count;
    weights[c] = pooled.log_weights[c] + std::log(prior);
  }
  pooled.components = classes;
  pooled.log_weights = weights.data();
  return pooled;
}

// `numbers` counts from 0 over all observations, so its parts name a class's rows and their
// duplicates.
double information_with(const SelectionStep& step, Int candidate, std::span<const Int> numbers,
                        Workspace& workspace) {
  const Rows rows = join_columns(step.chosen, step.candidates[candidate], workspace.rows);
  IndexOptions options;
  options.euclidean = !step.models;
  const auto pooled_index = make_index(rows, options);
  const Model pooled =
      step.models ? pooled_model(step, candidate, workspace.pooled_weights) : Model{};
  workspace.terms.resize(rows.count);

  const Int classes = std::ssize(step.class_sizes);
  for (Int c = 0, first = 0; c < classes; first += step.class_sizes[c++]) {
    const Int size = step.class_sizes[c];
    const auto own_index = make_index({rows[first], size, rows.dim}, options);
    const Model own =
        step.models ? class_model(*step.models, candidate * classes + c, rows.dim) : Model{};
    const ModelPair pair{own, pooled, step.models ? step.models->regularization : 0};
    const Comparison comparison{*own_index, *pooled_index, step.models ? &pair : nullptr,
                                &numbers[first], step.k};
    neighbour_terms(comparison, numbers.first(size), &workspace.terms[first], workspace.neighbours);
  }
  return std::accumulate(workspace.terms.begin(), workspace.terms.end(), 0.0) / rows.count;
}

}  // namespace

void candidate_information(const SelectionStep& step, double* information, int threads) {
  std::vector<Int> numbers(step.chosen.count);
  std::iota(numbers.begin(), numbers.end(), 0);
  parallel_for<Workspace>(step.candidates.count, threads, [&](Int candidate, Workspace& workspace) {
    information[candidate] = information_with(step, candidate, numbers, workspace);
  });
}

}  // namespace nnkl
