// Small neural networks for the logistic loss. They see smooth structure along any direction, which
// trees can only approach in steps.
#pragma once

#include "models/learner.hpp"
#include "models/network_kernel.hpp"

namespace nnkl {

struct NetworkOptions {
  double rate;
  double decay;        // of all parameters, for a unit of `rate`
  double input_decay;  // the same for the norm of each input's weights
};

constexpr Int network_size(Int dim) { return (dim + kRowsBesideInputs) * kHidden; }

class Networks {
 public:
  Networks(const LabelledRows& rows, const NetworkOptions& options);

  // Trains every fold's network on more batches, and returns the held-out loss summed over the
  // rows.
  double advance(Int batches, int threads);

  // Averaged over about the last `batches` steps, which takes out the noise of single ones.
  const std::vector<float>& parameters(Int fold) const { return folds_[fold].average; }

 private:
  struct Fold {
    Draws draws;
    std::vector<Int> training{}, held_out{};
    std::vector<float> parameters{}, gradient{}, momentum{}, square{}, average{};
    Int next = 0;
    double loss = 0;
  };

  LabelledRows rows_;
  NetworkOptions options_;
  std::vector<Fold> folds_;
};

void network_logits(const float* parameters, Scores scores, int threads, double* logits);

}  // namespace nnkl
