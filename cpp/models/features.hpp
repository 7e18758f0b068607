// Smooth functions of the pooled rows, in which a log density ratio is expanded.
//
// They are made from the normal scores of each column's ranks, so no unit, skew or outlier affects
// them: curves of single columns, and products of two.
#pragma once

#include <vector>

#include "models/shrinkage.hpp"

namespace nnkl {

struct Features {
  Int dim = 0;
  Int orders = 0;          // curves of each column, at most kMaxOrders
  std::vector<Int> pairs;  // 2 x products: the columns whose scores are multiplied

  Basis basis() const;  // refers to this object
  std::vector<Family> families() const;
};

// Each value's normal score, interpolated among its column's `quantiles` (dim x levels) and
// constant beyond them. Equal quantiles give the lowest of their scores.
void normal_scores(Rows quantiles, Rows rows, int threads, float* out);

}  // namespace nnkl
