// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "models/network_kernel.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

constexpr int kVectors = kHidden / kLanes;

// A matrix of coefficients, or its transpose.
struct Coefficients {
  const float* data;
  Size row_step, term_step;
};

constexpr float kZeros[kHidden] = {}, kOne = 1;

template <int Rows>
void combine_rows(Coefficients by, Size terms, const float* vectors, const float* start,
                  float* out) {
  Floats sums[Rows][kVectors];
  for (int row = 0; row < Rows; ++row) {
    for (int v = 0; v < kVectors; ++v) sums[row][v] = load(start + v * kLanes);
  }
  for (Size term = 0; term < terms; ++term) {
    const float* vector = vectors + term * kHidden;
    for (int row = 0; row < Rows; ++row) {
      const float factor = by.data[row * by.row_step + term * by.term_step];
      for (int v = 0; v < kVectors; ++v) sums[row][v] += factor * load(vector + v * kLanes);
    }
  }
  for (int row = 0; row < Rows; ++row) {
    for (int v = 0; v < kVectors; ++v) {
      store(out + row * kHidden + v * kLanes, sums[row][v]);
    }
  }
}

// out[row] = start + the sum over terms of by[row][term] * vectors[term].
void combine(Size rows, Coefficients by, Size terms, const float* vectors, const float* start,
             float* out) {
  constexpr int kTogether = 8 / kVectors;  // eight sums in flight hide the latency of an addition
  for (; rows >= kTogether; rows -= kTogether) {
    combine_rows<kTogether>(by, terms, vectors, start, out);
    by.data += kTogether * by.row_step, out += kTogether * kHidden;
  }
  for (; rows > 0; --rows, by.data += by.row_step, out += kHidden) {
    combine_rows<1>(by, terms, vectors, start, out);
  }
}

// A smooth ramp, (x + sqrt(x^2 + c)) / 2, whose bend gives products of inputs cheaply.
void activate(float* __restrict units, float* __restrict slopes) {
  for (int at = 0; at < kBatch * kHidden; ++at) {
    const float root = __builtin_sqrtf(units[at] * units[at] + 0.25f);
    const float value = 0.5f * (units[at] + root);
    units[at] = value - 0.25f, slopes[at] = value / root;
  }
}

void forward(const float* parameters, NetworkBatch& batch) {
  const Size dim = batch.dim;
  const float *second = parameters + (dim + 1) * kHidden, *last = second + (kHidden + 1) * kHidden;
  float *low = batch.units[0][0], *high = batch.units[1][0];
  combine(kBatch, {batch.inputs, dim, 1}, dim, parameters, second - kHidden, low);
  activate(low, batch.slopes[0][0]);
  combine(kBatch, {low, kHidden, 1}, kHidden, second, last - kHidden, high);
  activate(high, batch.slopes[1][0]);
  using Four = Pack<float, 4>::Unaligned;  // in every instruction set, so that all round alike
  const Four* weights = reinterpret_cast<const Four*>(last);
  for (int row = 0; row < kBatch; ++row) {
    const Four* units = reinterpret_cast<const Four*>(high + row * kHidden);
    Four sums{last[kHidden]};
    for (int at = 0; at < kHidden / 4; ++at) sums += units[at] * weights[at];
    batch.logits[row] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
}

// Overwrites the batch's slopes with the derivatives by each layer's sums.
void find_gradient(const float* parameters, NetworkBatch& batch, float* gradient) {
  const Size dim = batch.dim, second = (dim + 1) * kHidden;
  const Size last = second + (kHidden + 1) * kHidden;
  float *low = batch.slopes[0][0], *high = batch.slopes[1][0];
  combine(1, {batch.residuals, 0, 1}, kBatch, batch.units[1][0], kZeros, gradient + last);
  gradient[last + kHidden] = 0;
  for (int row = 0; row < kBatch; ++row) {
    const float residual = batch.residuals[row];
    gradient[last + kHidden] += residual;
    for (int unit = 0; unit < kHidden; ++unit) {
      high[row * kHidden + unit] *= residual * parameters[last + unit];
    }
  }
  combine(kHidden, {batch.units[0][0], 1, kHidden}, kBatch, high, kZeros, gradient + second);
  combine(1, {&kOne, 0, 0}, kBatch, high, kZeros, gradient + last - kHidden);

  alignas(64) float turned[kHidden * kHidden];
  for (int from = 0; from < kHidden; ++from) {
    for (int to = 0; to < kHidden; ++to) {
      turned[to * kHidden + from] = parameters[second + from * kHidden + to];
    }
  }
  float* back = batch.units[1][0];
  combine(kBatch, {high, kHidden, 1}, kHidden, turned, kZeros, back);
  for (int at = 0; at < kBatch * kHidden; ++at) low[at] *= back[at];
  combine(dim, {batch.inputs, 1, dim}, kBatch, low, kZeros, gradient);
  combine(1, {&kOne, 0, 0}, kBatch, low, kZeros, gradient + second - kHidden);
}

void learn(NetworkBatch& batch, const NetworkStep& step) {
  find_gradient(step.parameters, batch, step.gradient);
  float* __restrict parameters = step.parameters, * __restrict momentum = step.momentum;
  float* __restrict square = step.square, * __restrict average = step.average;
  const float rate = step.rate, averaging = step.averaging;
  for (Size row = 0; row < batch.dim + kRowsBesideInputs; ++row) {
    float decay = step.decay;
    if (row < batch.dim) {  // a group lasso, which switches off the inputs that do not matter
      float norm = 1e-4f;
      for (Size at = row * kHidden; at < (row + 1) * kHidden; ++at) {
        norm += parameters[at] * parameters[at];
      }
      decay += step.input_decay / __builtin_sqrtf(norm);
    }
    const float kept = 1 / (1 + rate * decay);
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (Size at = row * kHidden; at < (row + 1) * kHidden; ++at) {
      const float slope = step.gradient[at] + 1e-15f;  // keeps the moments from going denormal
      momentum[at] += 0.1f * (slope - momentum[at]);
      square[at] += 0.01f * (slope * slope - square[at]);
      parameters[at] =
          kept * parameters[at] + rate * momentum[at] / __builtin_sqrtf(square[at] + 1e-8f);
      average[at] += averaging * (parameters[at] - average[at]);
    }
  }
}

}  // namespace

extern const NetworkKernels kNetwork{forward, learn};

}  // namespace nnkl::NNKLCPP_ISA
