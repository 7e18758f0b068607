// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "models/network_kernel.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

// A block of a product keeps kBlockRows x kBlockVectors sums in registers.
constexpr int kBlockRows = 4, kBlockVectors = 2;

// A matrix of coefficients, or its transpose.
struct Coefficients {
  const float* data;
  Size row_step, term_step;
};

constexpr float kZeros[kHidden] = {}, kOne = 1;

// Calls finish(place, sums) for each vector of the rows `from` on, where row i is `start` plus
// the sum over terms of by[i][term] * vectors[term].
template <int Rows = kBlockRows, int Vectors = kBlockVectors, class Finish>
void combine(Size from, Size rows, Coefficients by, Size terms, const float* vectors,
             const float* start, const Finish& finish) {
  const Size stop = rows - rows % Rows;
  for (Size first = from; first < stop; first += Rows) {
    for (int unit = 0; unit < kHidden; unit += Vectors * kLanes) {
      Floats sums[Rows][Vectors];
      NNKLCPP_UNROLL
      for (int at = 0; at < Rows * Vectors; ++at) {
        sums[at / Vectors][at % Vectors] = load(start + unit + at % Vectors * kLanes);
      }
      for (Size term = 0; term < terms; ++term) {
        Floats vector[Vectors];
        NNKLCPP_UNROLL
        for (int v = 0; v < Vectors; ++v)
          vector[v] = load(vectors + term * kHidden + unit + v * kLanes);
        NNKLCPP_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const float factor = by.data[(first + row) * by.row_step + term * by.term_step];
          NNKLCPP_UNROLL
          for (int v = 0; v < Vectors; ++v) sums[row][v] += factor * vector[v];
        }
      }
      NNKLCPP_UNROLL
      for (int at = 0; at < Rows * Vectors; ++at) {
        const int row = at / Vectors, v = at % Vectors;
        finish((first + row) * kHidden + unit + v * kLanes, sums[row][v]);
      }
    }
  }
  if constexpr (Rows > 1) {
    combine<1, kHidden / kLanes>(stop, rows, by, terms, vectors, start, finish);
  }
}

// Of two rows of kHidden.
float dot(const float* a, const float* b) {
  using Four = Pack<float, 4>::Unaligned;  // in every instruction set, so that all add alike
  Four sums{};
  for (int at = 0; at < kHidden; at += 4) {
    sums += *reinterpret_cast<const Four*>(a + at) * *reinterpret_cast<const Four*>(b + at);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

Floats square_root(Floats values) {
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = __builtin_sqrtf(values[lane]);
  return values;
}

auto into(float* out) {
  return [=](Size at, Floats sums) { store(out + at, sums); };
}

// A smooth ramp, (x + sqrt(x^2 + c)) / 2, whose bend gives products of inputs cheaply. Its slow
// root is taken while the next block is multiplied.
auto activated(float* units, float* slopes) {
  return [=](Size at, Floats sums) {
    const Floats root = square_root(sums * sums + 0.25f), value = 0.5f * (sums + root);
    store(units + at, value - 0.25f);
    store(slopes + at, value / root);
  };
}

void forward(const float* parameters, NetworkBatch& batch) {
  const Size dim = batch.dim;
  const float *second = parameters + (dim + 1) * kHidden, *last = second + (kHidden + 1) * kHidden;
  float *low = batch.units[0][0], *high = batch.units[1][0];
  combine(0, kBatch, {batch.inputs, dim, 1}, dim, parameters, second - kHidden,
          activated(low, batch.slopes[0][0]));
  combine(0, kBatch, {low, kHidden, 1}, kHidden, second, last - kHidden,
          activated(high, batch.slopes[1][0]));
  for (int row = 0; row < kBatch; ++row) {
    batch.logits[row] = last[kHidden] + dot(high + row * kHidden, last);
  }
}

// Overwrites the batch's slopes with the derivatives by each layer's sums.
void find_gradient(const float* parameters, NetworkBatch& batch, float* gradient) {
  const Size dim = batch.dim, second = (dim + 1) * kHidden;
  const Size last = second + (kHidden + 1) * kHidden;
  float *low = batch.slopes[0][0], *high = batch.slopes[1][0];
  combine(0, 1, {batch.residuals, 0, 1}, kBatch, batch.units[1][0], kZeros, into(gradient + last));
  gradient[last + kHidden] = 0;
  for (int row = 0; row < kBatch; ++row) {
    const float residual = batch.residuals[row];
    gradient[last + kHidden] += residual;
    for (int unit = 0; unit < kHidden; ++unit) {
      high[row * kHidden + unit] *= residual * parameters[last + unit];
    }
  }
  combine(0, kHidden, {batch.units[0][0], 1, kHidden}, kBatch, high, kZeros,
          into(gradient + second));
  combine(0, 1, {&kOne, 0, 0}, kBatch, high, kZeros, into(gradient + last - kHidden));

  alignas(64) float turned[kHidden * kHidden];
  for (int from = 0; from < kHidden; ++from) {
    for (int to = 0; to < kHidden; ++to) {
      turned[to * kHidden + from] = parameters[second + from * kHidden + to];
    }
  }
  const auto times_slopes = [=](Size at, Floats back) { store(low + at, load(low + at) * back); };
  combine(0, kBatch, {high, kHidden, 1}, kHidden, turned, kZeros, times_slopes);
  combine(0, dim, {batch.inputs, 1, dim}, kBatch, low, kZeros, into(gradient));
  combine(0, 1, {&kOne, 0, 0}, kBatch, low, kZeros, into(gradient + second - kHidden));
}

// Multiplies the first layer's weights by a dim x dim matrix, in place.
void turn(Coefficients matrix, Size dim, float* rows) {
  alignas(64) float given[kMostWhitened * kHidden];
  for (Size at = 0; at < dim * kHidden; at += kLanes) store(given + at, load(rows + at));
  combine(0, dim, matrix, dim, given, kZeros, into(rows));
}

void learn(NetworkBatch& batch, const NetworkStep& step) {
  const auto [parameters, moves, momenta, squares, averages, rate, decay, input_decay, averaging,
              whitening] = step;
  const Size dim = batch.dim, rows = dim + kRowsBesideInputs;
  find_gradient(parameters, batch, moves);
  if (whitening) turn({whitening, dim, 1}, dim, moves);
  for (Size at = 0; at < rows * kHidden; at += kLanes) {
    const Floats slope = load(moves + at) + 1e-15f;  // keeps the moments from going denormal
    const Floats momentum = 0.7f * load(momenta + at) + 0.3f * slope;
    const Floats square = 0.99f * load(squares + at) + 0.01f * slope * slope;
    store(momenta + at, momentum);
    store(squares + at, square);
    store(moves + at, rate * momentum / square_root(square + 1e-8f));
  }
  if (whitening) turn({whitening, 1, dim}, dim, moves);
  for (Size row = 0; row < rows; ++row) {
    const float* weights = parameters + row * kHidden;
    // A group lasso, which switches off the inputs that do not matter.
    const float lasso =
        row < dim ? input_decay / __builtin_sqrtf(1e-4f + dot(weights, weights)) : 0;
    const float kept = 1 / (1 + rate * (decay + lasso));
    for (Size at = row * kHidden; at < (row + 1) * kHidden; at += kLanes) {
      const Floats parameter = kept * load(parameters + at) + load(moves + at);
      store(parameters + at, parameter);
      store(averages + at, load(averages + at) + averaging * (parameter - load(averages + at)));
    }
  }
}

}  // namespace

extern const NetworkKernels kNetwork{forward, learn};

}  // namespace nnkl::NNKLCPP_ISA
