// The weights of several experts' log ratios, by a logistic regression in which none may be
// negative (Breiman, "Stacked regressions", 1996). It is refitted after every round of a learner.
#pragma once

#include <span>
#include <vector>

#include "rows.hpp"

namespace nnkl {

struct BinaryOutcomes {
  const double* labels;  // 0 or 1
  const double* weights;
};

struct BinaryStack {
  std::vector<double> weights;
  double intercept;
  double loss;
};

// The weighted negative log likelihood of the labels.
double log_loss(std::span<const double> logits, BinaryOutcomes outcomes);

// `experts` has a row for each expert, of its log ratios at all observations. Their weighted sum
// and the intercept are added to the labels' log odds.
BinaryStack fit_binary_stack(Rows experts, BinaryOutcomes outcomes);

}  // namespace nnkl
