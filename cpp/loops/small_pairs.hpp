// The stages of an estimate that a batch runs on many small pairs without returning to Python.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/densities.hpp"
#include "models/ratio.hpp"
#include "rows.hpp"

namespace nnkl {

// The stacked rows of both samples with their ties spread, or no rows if they have no ties.
// Nothing, if preparation would do more than that or might warn.
std::optional<std::vector<double>> prepare_pair(Rows x, Rows y, std::uint64_t seed);

// What a pair's log ratios are computed from. Each array has a place for each row of x, then of y.
struct PairFit {
  double* logits;
  double* logit_variances;
  double* model;            // the mixtures' log ratio, out of fold
  double* model_in_sample;  // the same by the next fold's mixtures
  double offset = 0;
  double model_slope = 0;
  Int components = 0;
  bool has_failed = false;  // whether the residuals show that the fit has missed something
};

// Fits the mixtures and the smooth ratio, and checks its residuals.
void fit_pair(GivenSample x, GivenSample y, const DensityOptions& density_options,
              const RatioOptions& ratio_options, PairFit& out);

}  // namespace nnkl
