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

// Writes the smooth log ratio at each row of x and then of y: held out, then seen. They are NaN if
// the residuals show that it has missed something.
void smooth_log_ratios(Rows x, Rows y, const DensityOptions& density_options,
                       const RatioOptions& ratio_options, double* out);

}  // namespace nnkl
