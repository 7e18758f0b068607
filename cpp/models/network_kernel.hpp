// One batch through a network of two hidden layers, once per instruction set. Vectors run along the
// hidden units and no sum runs across them, so instruction sets differ only if one cannot fuse
// a multiplication with an addition.
//
// A kernel source includes this file, so it must define no function (see simd/vectors.hpp).
#pragma once

#include <cstdint>

namespace nnkl {

inline constexpr int kHidden = 32, kBatch = 64;

// Parameters are rows of kHidden: a row for each input, the first layer's biases, a row for each of
// its units, the second layer's biases, the output's weights, and a row whose first entry is its
// bias.
inline constexpr int kRowsBesideInputs = kHidden + 4;

inline constexpr int kMostWhitened = 64;  // inputs; with more it costs more than it saves

struct NetworkBatch {
  const float* inputs;  // [kBatch][dim]
  std::int64_t dim;
  alignas(64) float units[2][kBatch][kHidden];
  alignas(64) float slopes[2][kBatch][kHidden];
  float logits[kBatch];
  float residuals[kBatch];  // the log likelihood's derivatives by the logits
};

// Adam with decoupled decay, and a running average of its path. The first layer steps as if its
// inputs were `whitening` times what they are, unless that is null: correlated inputs slow it down.
struct NetworkStep {
  float *parameters, *gradient, *momentum, *square, *average;
  float rate, decay, input_decay, averaging;
  const float* whitening;  // dim x dim
};

struct NetworkKernels {
  void (*forward)(const float* parameters, NetworkBatch& batch);
  // Follows `forward`, once the residuals are set.
  void (*learn)(NetworkBatch& batch, const NetworkStep& step);
};

}  // namespace nnkl
