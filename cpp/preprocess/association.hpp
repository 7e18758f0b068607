// Pearson's chi-square between each factor and every other column, within one sample.
//
// Numbers are cut at their quartiles. A factor may also go with how two numbers move together, so
// each pair of numbers gives one more variable: whether both lie on the same side of their medians.
#pragma once

#include <cstdint>
#include <vector>

#include "rows.hpp"

namespace nnkl {

// A code for each row, from 0, or -1 where the value is missing.
using LevelCodes = std::vector<std::int16_t>;

// The variables are the factors, the numeric columns, and then any pairs of those.
struct Associations {
  std::vector<double> chi_squares;  // factors x variables
  std::vector<Int> levels;          // how many codes each variable has, and at least 1
};

// `numbers` has a row for each code of a factor, and may hold NaN. With `with_pairs`, its columns
// are also taken two at a time.
Associations find_associations(std::vector<LevelCodes> factors, Rows numbers, bool with_pairs);

}  // namespace nnkl
