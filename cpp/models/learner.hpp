// What the flexible classifiers share. Each is cross-fitted: one model a fold, trained on the rows
// of the other folds. Folds are the unit of parallel work, so no result depends on the threads.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "rows.hpp"

namespace nnkl {

// A view of a row-major matrix of normal scores.
struct Scores {
  const float* data;
  Int count;
  Int dim;

  const float* operator[](Int row) const { return data + row * dim; }
};

struct LabelledRows {
  Scores scores;
  const float* labels;  // 0 or 1
  const float* weights;
  const float* offsets;  // the log odds that the models add to
  const Int* folds;
  Int fold_count;
};

// exp(x) to six digits, for |x| < 80. Unlike std::exp it lets a loop be vectorised.
inline float quick_exp(float x) {
  constexpr float kLogTwo = 0.69314718f;
  constexpr float kRounder = 0x1.8p23f;  // adding it leaves an integer in the lowest bits
  const float shifted = x * (1 / kLogTwo) + kRounder;
  const float r = x - (shifted - kRounder) * kLogTwo;
  const float series =
      1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120)))));
  return series * std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127) << 23);
}

// The label less its probability. Swapping the labels changes only its sign, to the last bit.
inline float residual(float logit, float label) {
  const float sign = 2 * label - 1;
  // Limited by its bits, since compilers do not vectorise a choice between floats that might trap.
  const auto size =
      std::min(std::bit_cast<std::int32_t>(std::abs(logit)), std::bit_cast<std::int32_t>(30.0f));
  return sign / (1 + quick_exp(sign * std::copysign(std::bit_cast<float>(size), logit)));
}

// A linear congruential generator. The standard distributions differ between libraries.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : state_(seed * 0x9E3779B97F4A7C15u + 1) {}

  double uniform() {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    return static_cast<double>(state_ >> 11) * 0x1p-53;
  }
  Int below(Int count) { return static_cast<Int>(uniform() * static_cast<double>(count)); }

 private:
  std::uint64_t state_;
};

}  // namespace nnkl
