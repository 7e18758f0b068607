// The inner loop of the two-sample test: sums over one fixed graph under many labellings.
#pragma once

#include "rows.hpp"

namespace nnkl {

// Labellings travel in groups, side by side in memory, so one visit to an edge serves them all.
inline constexpr Int kLabellingsInGroup = 8;

// Consecutive nodes of a graph. Their neighbours may be any of its nodes.
struct GraphPart {
  Int first;
  Int count;
  const Int* neighbours;  // (count, k), nearest first; kNoRow for an edge that is left out
  Int k;
  const float* features;  // (count, feature_count)
  Int feature_count;
  Int band;  // each feature is multiplied by this many features, from itself onwards

  Int sum_count() const { return 1 + feature_count + band * feature_count - band * (band - 1) / 2; }
};

// `labels` is (groups, nodes, kLabellingsInGroup), and `sums` has a row for each labelling. Its
// first entry sums label * neighbour's label over the edges, with weights that fall linearly with
// the neighbour's order. Then come sums of label * feature, and of label * product of features.
void label_sums(const GraphPart& part, const float* labels, Int groups, Int nodes, double* sums,
                int threads);

}  // namespace nnkl
