// The loop over windows: many pairs of small samples of one size, each pair on one thread.
#pragma once

#include "rows.hpp"

namespace nnkl {

// A view of pairs of windows, and of a Gaussian fitted to each window.
struct WindowPairs {
  Int count;
  Int window;  // rows in each
  Int dim;
  const double* rows;  // [pair][side][row][column]
  // Laid out as in Model, with one component per pair and side. Null for Euclidean distances.
  const double* log_weights = nullptr;
  const double* means = nullptr;
  const double* precisions = nullptr;
};

struct ScoreOptions {
  Int k;
  bool symmetric;
  double regularization;
};

// Writes each pair's KL(first || second), plus KL(second || first) if symmetric.
void window_scores(const WindowPairs& pairs, const ScoreOptions& options, double* scores,
                   int threads);

}  // namespace nnkl
