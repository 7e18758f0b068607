// The inner loops of the permutation tests: sums over fixed nodes under many labellings.
#pragma once

#include <span>

#include "rows.hpp"

namespace nnkl {

// Labellings travel in groups, side by side in memory, so one visit to a node serves them all.
inline constexpr Int kLabellingsInGroup = 8;

// The labels of all nodes, and the consecutive nodes that are summed over.
struct LabelledPart {
  const float* labels;  // (groups, nodes, kLabellingsInGroup)
  Int groups;
  Int nodes;
  Int first;
  Int count;
};

// Sums of label * neighbour's label: for each labelling, one for each of the rising `sizes`. In a
// neighbourhood of some size the nearest neighbour has that weight, and the last one 1.
// `neighbours` is (count, k), nearest first, with kNoRow for an edge that is left out.
void edge_sums(const LabelledPart& part, const Int* neighbours, Int k, std::span<const Int> sizes,
               double* sums, int threads);

inline Int feature_sum_count(Int width, Int band) {
  return width + band * width - band * (band - 1) / 2;
}

// For each labelling, the sums of label * feature. Then come those of label * feature * another,
// for the `band` features from each one onwards. `features` is (count, width).
void feature_sums(const LabelledPart& part, const float* features, Int width, Int band,
                  double* sums, int threads);

// Two categories' codes at the nodes, and each level's share of the rows.
struct Category {
  std::span<const Int> codes;
  std::span<const double> shares;
};

// Pearson's statistic, over the number of rows, of each of `count` contingency tables. In a table,
// node i adds weights[i] to the cell of x's level at i and z's level at partners[i]; both arrays
// are (count, nodes). The table is centred by the shares in both directions, so weights may have
// signs. The cost is linear in the nodes, however many cells there are.
void pearson_sums(const Category& x, const Category& z, const Int* partners, const float* weights,
                  Int count, double* sums, int threads);

}  // namespace nnkl
