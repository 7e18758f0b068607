// Several searches from each point under one local metric, for estimators that weigh their rows.
#pragma once

#include <span>

#include "metric/local_metric.hpp"
#include "search/index.hpp"

namespace nnkl {

struct LocalSearch {
  std::span<const Index* const> indices;
  Rows points;
  const Int* leave_out;        // (indices, points): the row that each search ignores, or kNoRow
  const ModelPair* models;     // null for Euclidean distances
  const double* count_ratios;  // per point, as MetricBuilder takes them
  Int k;
};

// Writes the k smallest squared distances, shaped (indices, points, k). Where an index has fewer
// than k rows to offer, the rest are infinite.
void local_nearest(const LocalSearch& search, double* squared, int threads);

}  // namespace nnkl
