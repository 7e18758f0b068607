// The loop over many small problems, each on one thread: a batch's pairs, a series' windows, or the
// classes of each candidate column.
#pragma once

#include <span>

#include "metric/model.hpp"
#include "rows.hpp"

namespace nnkl {

// Samples one after another. Sample i has the rows from bounds[i] to bounds[i + 1].
struct SampleSequence {
  Rows rows;
  std::span<const Int> bounds;

  Int count() const { return std::ssize(bounds) - 1; }
  Rows pooled(Int first, Int end) const {
    return {rows[bounds[first]], bounds[end] - bounds[first], rows.dim};
  }
};

// A sample, against the pool of those from `first` to `end`. If it is one of them, each of its rows
// leaves itself out of the pool (Eq. 34).
struct SamplePair {
  Int own, first, end;
};

struct PairOptions {
  Int k;
  const Model* gaussians;  // a component of weight 1 for each sample; null for Euclidean distances
  double regularization;
};

// Writes each sample's mean and maximum-likelihood covariance.
void sample_moments(const SampleSequence& samples, double* means, double* covariances, int threads);

// Writes each pair's mean of log(u2/u1).
void pair_means(const SampleSequence& samples, std::span<const SamplePair> pairs,
                const PairOptions& options, double* means, int threads);

}  // namespace nnkl
