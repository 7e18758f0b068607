// Models of several samples, in one space that is fitted to them all by held-out likelihood.
#pragma once

#include <span>
#include <vector>

#include "models/mixtures.hpp"
#include "models/transform.hpp"
#include "models/whitening.hpp"

namespace nnkl {

// What may be fitted. densities.py decides, and explains each.
struct DensityOptions {
  Int choice_rows;
  Int max_components;
  double mixture_cost;
  bool curves, clip_outliers;
};

struct GivenSample {
  Rows rows;
  const double* weights = nullptr;  // positive, or null for equal ones
};

// Rows are stacked, one sample after another.
struct Densities {
  std::vector<ColumnMap> maps;
  Whitening whitening;
  bool is_warped = false;
  std::vector<double> quantiles;  // of the pooled columns as they were given: dim x levels
  Unset<double> points;
  std::vector<double> weights;
  std::vector<Int> sizes, folds;
  std::vector<Int> order;  // of each sample's rows in turn
  std::vector<Mixtures> mixtures;

  Stacked stacked() const;
};

// `ids` are the stacked rows' record numbers, or null if no two samples share a record.
Densities fit_densities(std::span<const GivenSample> samples, const Int* ids,
                        const DensityOptions& options, int threads);

}  // namespace nnkl
