// One step of forward selection: the loop over candidate columns.
#pragma once

#include <span>

#include "rows.hpp"

namespace nnkl {

// A Gaussian of weight 1 for each candidate and class, over the chosen columns and that candidate.
struct CandidateModels {
  const double* log_weights;  // [candidate][class]
  const double* means;        // [candidate][class][column]
  const double* precisions;   // [candidate][class][column][column]
  double regularization;
};

// Observations are sorted by class.
struct SelectionStep {
  Rows chosen;      // [observation][column]; it may have no columns yet
  Rows candidates;  // [candidate][observation]
  std::span<const Int> class_sizes;
  const CandidateModels* models;  // null for Euclidean distances
  Int k;
};

// Writes Eq. 34 for the chosen columns together with each candidate.
void candidate_information(const SelectionStep& step, double* information, int threads);

}  // namespace nnkl
