// A smooth log ratio of two samples' densities, by regression of which sample each row is from.
#pragma once

#include <span>
#include <vector>

#include "models/features.hpp"
#include "models/logistic.hpp"
#include "models/mixtures.hpp"

namespace nnkl {

// What may be fitted. ratio.py decides, and explains each.
struct RatioOptions {
  Int max_curves, max_products, screened_products;
  double model_clip;
};

// What fit_densities found for two samples.
struct DensityView {
  Rows quantiles;
  Stacked stacked;
  const Int* order;
  std::span<const Mixtures> mixtures;
};

// The mixtures' log ratio at each row, by the row's fold and within +-`clip`.
std::vector<double> model_ratio(const DensityView& densities, double clip, int threads);

// Its rows are those of the first sample, then those of the second.
struct SmoothRatio {
  Features features;
  Unset<float> scores;
  std::vector<double> model;  // the mixtures' held-out log ratio
  double offset;              // a logit less this is a log ratio
  LogisticFit regression;
};

// Where rows are dependent, the noise in each column's coefficients is `column_inflation` times
// what the weights claim, and the regression is also fitted once a fold.
SmoothRatio fit_ratio(Rows x, Rows y, const DensityView& densities, const RatioOptions& options,
                      int threads, const std::vector<double>& column_inflation = {});

}  // namespace nnkl
