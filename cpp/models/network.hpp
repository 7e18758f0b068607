// Small neural networks for the logistic loss. They see smooth structure along any direction, which
// trees can only approach in steps.
#pragma once

#include "models/learner.hpp"
#include "models/network_kernel.hpp"
#include "search/filter.hpp"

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

  // Trains every fold's network on more batches, and writes each row's logit by the model of its
  // own fold.
  void advance(Int batches, int threads, double* out_of_fold);

  // Averaged over about the last fifth of the steps, which takes out the noise of single ones.
  const AlignedFloats& parameters(Int fold) const { return folds_[fold].average; }

 private:
  struct Fold {
    Draws draws;
    std::vector<Int> training{}, held_out{};
    AlignedFloats parameters{}, gradient{}, momentum{}, square{}, average{};
    Int next = 0;
    Int steps = 0;
  };

  LabelledRows rows_;
  NetworkOptions options_;
  std::vector<float> whitening_;
  std::vector<Fold> folds_;
};

void network_logits(const float* parameters, Scores scores, int threads, double* logits);

}  // namespace nnkl
