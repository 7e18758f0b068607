// The stages of an estimate that a batch runs on many small pairs without returning to Python.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "rows.hpp"

namespace nnkl {

// The stacked rows of both samples with their ties spread, or no rows if they have no ties.
// Nothing, if preparation would do more than that or might warn.
std::optional<std::vector<double>> prepare_pair(Rows x, Rows y, std::uint64_t seed);

// Writes the mean and the maximum-likelihood covariance.
void write_moments(Rows rows, double* mean, double* covariance);

}  // namespace nnkl
