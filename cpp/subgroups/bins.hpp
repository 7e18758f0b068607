// Values into bins, and bins into cross tables: what every row of a large table goes through.

#pragma once

#include <cstdint>
#include <span>

#include "rows.hpp"

namespace nnkl {

// For each value, how many of at most 255 ascending edges do not exceed it; 0 for NaN.
void find_bins(std::span<const double> values, std::span<const double> edges, std::uint8_t* bins);

// The broken line through at least two ascending knots, which is level beyond them. NaN stays NaN.
void interpolate(std::span<const double> values, std::span<const double> knots,
                 const double* heights, double* out);

// Adds each pair of bins below `side` to a side x side table. Larger bins are left out.
void add_cross_table(std::span<const std::uint8_t> first, const std::uint8_t* second, Int side,
                     Int* table);

}  // namespace nnkl
