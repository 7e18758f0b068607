// Empirical Bayes for the coefficients of a regression whose log likelihood is quadratic.
//
// Each coefficient has a centred normal prior. A family of features shares one variance, which
// catches many weak effects, and a feature that stands out from its family gets more, which
// catches a few strong ones. Both are set by the marginal likelihood.
#pragma once

#include <span>

#include "rows.hpp"

namespace nnkl {

// The families follow each other and end with the last feature. Earlier features keep their priors.
struct Families {
  std::span<const Int> sizes;
  const double* rivals;  // among how many candidates a feature had the chance to stand out
  double* variances;     // a variance of zero stays zero
};

// The log likelihood is score'b - b'(information)b / 2. Updates the families' and the features'
// variances `rounds` times, and then writes the posterior mean of b.
void shrink(Rows information, const double* score, const Families& families, Int rounds,
            double* variances, double* mean);

}  // namespace nnkl
