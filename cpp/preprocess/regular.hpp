// The screen that lets small, ordinary samples skip Python's checks of scale, rank and support.
// It is stricter than they are, so it changes no result.
#pragma once

#include <span>

#include "rows.hpp"

namespace nnkl {

// `low` and `high` are [sample][column].
bool is_regular(std::span<const Rows> samples, std::span<const double> low,
                std::span<const double> high);

}  // namespace nnkl
