// What the flexible classifiers share. Each is cross-fitted: one model a fold, trained on the rows
// of the other folds. Folds are the unit of parallel work, so no result depends on the threads.
#pragma once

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
