// Weighted rows are ranked by the volume of their ball over their weight. Locally those ratios are
// a Poisson process whose rate is the weighted density, just as plain volumes are for the plain
// one.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "rows.hpp"

namespace nnkl {

class RowWeights {
 public:
  // What a search has to choose from, in units of the heaviest row.
  struct Remainder {
    double weight;
    double size;  // Kish's effective number of rows
  };

  RowWeights(Rows rows, const double* weights)
      : total_(static_cast<double>(rows.count)), squares_(total_) {
    if (!weights) return;
    heaviest_ = *std::max_element(weights, weights + rows.count);
    total_ = squares_ = 0;
    for (Int row = 0; row < rows.count; ++row) {
      const double weight = weights[row] / heaviest_;
      if (!(weights[row] > 0 && weight > 0)) {
        throw std::invalid_argument("weights must be positive and finite");
      }
      weights_.push_back(weight);
      stretches_.push_back(std::pow(weight, -2.0 / static_cast<double>(rows.dim)));
      total_ += weight;
      squares_ += weight * weight;
    }
  }

  double heaviest() const { return heaviest_; }
  // The factor on a row's squared distance.
  double stretch(Int row) const { return stretches_.empty() ? 1 : stretches_[row]; }

  Remainder without(Int row) const {
    const double own = row == kNoRow ? 0 : weights_.empty() ? 1 : weights_[row];
    if (weights_.empty()) return {total_ - own, total_ - own};
    // Where one row holds nearly all the weight, the differences are lost in rounding.
    const double rest = std::max(total_ - own, 1e-15);
    return {rest, std::max(1.0, rest * rest / std::max(squares_ - own * own, 1e-15))};
  }

 private:
  double total_, squares_, heaviest_ = 1;
  std::vector<double> weights_, stretches_;
};

}  // namespace nnkl
