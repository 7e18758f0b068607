// The stages of an estimate that a batch runs on many small pairs without returning to Python.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/densities.hpp"
#include "models/ratio.hpp"
#include "models/residuals.hpp"
#include "rows.hpp"

namespace nnkl {

// The stacked rows of both samples with their ties spread, or no rows if they have no ties.
// Nothing, if preparation would do more than that or might warn.
std::optional<std::vector<double>> prepare_pair(Rows x, Rows y, std::uint64_t seed);

struct PairFit {
  Densities densities;
  SmoothRatio ratio;
  std::vector<double> model_in_sample;  // the mixtures' log ratio by the next fold's mixtures
  ResidualSigns signs;
};

// Fits the mixtures and the smooth ratio, and checks its residuals.
PairFit fit_pair(GivenSample x, GivenSample y, const DensityOptions& density_options,
                 const RatioOptions& ratio_options);

}  // namespace nnkl
