// Orders, folds and subsamples that depend on the rows' values, never on their given order.
#pragma once

#include <span>
#include <vector>

#include "rows.hpp"

namespace nnkl {

// Sorts by radix, which takes a fifth of std::sort's time. It keeps its memory between calls.
class Sorter {
 public:
  // The positions of finite `values` in ascending order of value, until the next call.
  std::span<const Int> argsort(std::span<const double> values);
  // Writes the values in ascending order. Unless `weights` is null, it repeats some and skips
  // others, as an unweighted sample of their law would have them.
  void sort(std::span<const double> values, const double* weights, double* out);

 private:
  std::vector<Int> words_, spare_;
};

// Folds that take turns along `order`. Rows that share an id, unless `ids` is null, share a fold.
std::vector<Int> assign_folds(std::span<const Int> order, const Int* ids);

// Scales weights to sum to their effective size, so that a likelihood claims no more than that.
void scale_to_effective_size(std::span<double> weights);

struct Subsample {
  std::vector<Int> rows;
  std::vector<double> weights;  // scaled to their effective size
};

// About `limit` rows at most, evenly along `order` and evenly from all folds. Unless `weights` is
// null, a row's chance follows its weight.
Subsample subsample(std::span<const Int> order, Int limit, const double* weights);

}  // namespace nnkl
