// Orders, folds and subsamples that depend on the rows' values, never on their given order.
#pragma once

#include <span>
#include <vector>

#include "rows.hpp"

namespace nnkl {

// Writes the values at the positions in `order`, which sorts them. Unless `weights` is null, it
// repeats some and skips others, as an unweighted sample of their distribution would have them.
void write_quantiles(std::span<const double> values, std::span<const Int> order,
                     const double* weights, double* out);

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
