// The information of two columns, from boxes that grow around each row until they hold k others.
//
// It is the estimator of Kraskov, Stoegbauer and Grassberger (2004) on ranks, where a box needs no
// search: its width and its height double by turns. The rows that a step adds enter together, and
// the result is the mean over all the orders in which they might have entered. So ties need no
// jitter, and a cell of over k equal rows is simply counted. A category has no near values: boxes
// stay within one level of z, as in Ross (2014), and take in all other levels of x at once.
#pragma once

#include <span>

#include "rows.hpp"

namespace nnkl {

struct RankedColumn {
  const Int* ranks;  // [row]: equal for ties, and below `levels`
  Int levels;
  bool is_category;
};

struct RankedPair {
  Int rows;
  RankedColumn x, z;     // x may be a category only if z is one
  const double* counts;  // [row]: the observations that it stands for, a whole number
  const double* masses;  // [row]: the weight of all those together, or null for the counts
};

// Writes log(p(x, z) / (p(x) p(z))) to terms[order][row], for ascending neighbour `orders`.
void box_terms(const RankedPair& pair, std::span<const Int> orders, double* terms);

}  // namespace nnkl
