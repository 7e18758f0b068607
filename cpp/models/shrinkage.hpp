// Empirical Bayes for the coefficients of a regression whose log likelihood is quadratic.
//
// Each coefficient has a centred normal prior. A family of features shares one variance, which
// catches many weak effects, and a feature that stands out from its family gets more, which
// catches a few strong ones. Both are set by the marginal likelihood.
#pragma once

#include <span>
#include <vector>

#include "models/tiles.hpp"

namespace nnkl {

inline constexpr double kLeastVariance = 1e-8;  // holds a coefficient at zero

struct Family {
  Int size;
  double variance;    // where its search starts
  double candidates;  // how many features had the chance to stand out as one of these
};

class Shrinkage {
 public:
  // The first coefficients keep the `fixed` variances, and the families follow them. The data's
  // noise in each coefficient is `inflation` times what the likelihood claims.
  Shrinkage(std::span<const double> fixed, std::span<const Family> families,
            std::span<const double> inflation);

  // What the log likelihood is charged for half a coefficient's square.
  double penalty(Int coefficient) const { return inflation_[coefficient] / variances[coefficient]; }

  // The posterior mean of b, if the log likelihood is score'b - b'(information)b / 2.
  std::vector<double> solve(std::span<const double> information, std::vector<double> score);
  // Moves the variances towards what the last `solve` calls for, if there was one.
  void tune();
  // V'V is the posterior covariance of the last `solve`, before any inflation.
  const InverseFactor& factor() const { return factor_; }

  std::vector<double> variances;

 private:
  std::vector<Family> families_;
  std::span<const double> inflation_;
  Int size_;
  InverseFactor factor_;
  std::vector<double> mean_;
};

}  // namespace nnkl
