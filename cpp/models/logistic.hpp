// Logistic regression of which sample a row is from, with penalties that the data set.
//
// The design matrix holds a constant, a model's held-out log ratio and the features of a Basis.
// It is made a tile at a time, so every row can be fitted however many there are. Its entries and
// the Hessian are float32, while logits and gradients are float64.
#pragma once

#include <span>
#include <vector>

#include "models/shrinkage.hpp"

namespace nnkl {

struct Design {
  Basis basis;
  const float* scores;  // count x dim
  const double* model;
  Int count;

  Int size() const;  // of a row of the design matrix
};

struct Outcomes {
  Int first_count;  // of the rows, which are the first sample's and then the second's
  const double* weights;
  const Int* order;  // in which to take the rows, so that rounding ignores the given one
  std::span<const double> inflation;  // of each coefficient's noise, where rows are dependent
  const Int* folds;                   // null, unless the regression is also fitted once a fold
};

struct LogisticFit {
  std::vector<double> coefficients;
  std::vector<double> logits, logit_variances;  // the variances are the posterior's
  // Empty, or 2 x rows: the log ratios by the fit without the row's fold, and without the next.
  std::vector<double> by_folds;
};

LogisticFit fit_logistic(const Design& design, const Outcomes& outcomes,
                         std::span<const Family> families, int threads);

void predict_logits(const Design& design, const double* coefficients, int threads, double* logits);

// The dim x dim sum of weight times s s' over the rows' scores s.
std::vector<double> score_products(const float* scores, Int count, Int dim, const double* weights,
                                   int threads);

}  // namespace nnkl
