// What a batch must know of a small sample before it can skip preparation.
#pragma once

#include <cstdint>
#include <vector>

#include "rows.hpp"

namespace nnkl {

// Where to write one sample's facts.
struct Survey {
  double* low;         // [column]
  double* high;        // [column]
  double* mean;        // [column]
  double* covariance;  // [column][column], the maximum-likelihood one
  bool* has_ties;      // whether any column may hold a value twice, or depends on earlier rows
  // The columns whose highest value fits a float32. It is -1 if that is true of them all, but not
  // of all their values.
  Int* single_columns;
};

using SurveyWorkspace = std::vector<std::uint64_t>;

void survey(Rows rows, const Survey& out, SurveyWorkspace& slots);

}  // namespace nnkl
