// Algorithm 1, or Eq. 3 when there are no models: the loop over points.
#pragma once

#include <span>
#include <vector>

#include "metric/local_metric.hpp"
#include "search/index.hpp"

namespace nnkl {

// Two samples, to be compared at the rows of the first.
struct Comparison {
  const Index& own;
  const Index& other;
  const ModelPair* models;  // null for Euclidean distances
  const Int*
      duplicates;  // per own row, the other sample's row to leave out, or kNoRow; may be null
  Int k;
};

struct TermsWorkspace {
  MetricBuilder builder;
  std::vector<MetricPoint> points;
  std::vector<Metric> metrics;
  std::vector<Query> queries;
  std::vector<Neighbour> own_nearest, other_nearest;
  SearchWorkspace search;
};

// Throws if the samples, models and k do not fit together.
void check(const Comparison& comparison);

// Writes log(u2/u1), averaged over neighbour orders 1..k, for each of the given own rows. This form
// runs on the calling thread, for loops over many small problems.
void neighbour_terms(const Comparison& comparison, std::span<const Int> rows, double* terms,
                     TermsWorkspace& workspace);

// The same, with the rows shared among threads.
void neighbour_terms(const Comparison& comparison, std::span<const Int> rows, double* terms,
                     int threads);

}  // namespace nnkl
