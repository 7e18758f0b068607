#include "models/ordering.hpp"

#include <algorithm>

#include "models/tiles.hpp"

namespace nnkl {
namespace {

// Calls take(row) `draws` times, along `rows`, and for each as often as its weight calls for.
template <class Take>
void resample(std::span<const Int> rows, const double* weights, Int draws, const Take& take) {
  double total = 0;
  for (const Int row : rows) total += weights[row];
  double passed = weights[rows[0]];
  for (Int draw = 0, at = 0; draw < draws; ++draw) {
    const double goal = (draw + 0.5) * (total / draws);
    while (passed < goal && at + 1 < std::ssize(rows)) passed += weights[rows[++at]];
    take(rows[at]);
  }
}

}  // namespace

void write_quantiles(std::span<const double> values, std::span<const Int> order,
                     const double* weights, double* out) {
  const auto take = [&](Int row) { *out++ = values[row]; };
  if (weights) {
    resample(order, weights, std::ssize(order), take);
  } else {
    std::ranges::for_each(order, take);
  }
}

std::vector<Int> assign_folds(std::span<const Int> order, const Int* ids) {
  const Int count = std::ssize(order);
  std::vector<Int> folds(count), by_id(ids ? *std::max_element(ids, ids + count) + 1 : 0, -1);
  Int turn = 0;
  for (const Int row : order) {
    if (ids && by_id[ids[row]] >= 0) {
      folds[row] = by_id[ids[row]];
      continue;
    }
    folds[row] = turn++ % kFolds;
    if (ids) by_id[ids[row]] = folds[row];
  }
  return folds;
}

void scale_to_effective_size(std::span<double> weights) {
  double sum = 0, squares = 0;
  for (const double weight : weights) sum += weight, squares += weight * weight;
  for (double& weight : weights) weight *= sum / squares;
}

Subsample subsample(std::span<const Int> order, Int limit, const double* weights) {
  const Int count = std::ssize(order);
  Subsample chosen;
  if (count <= limit) {
    chosen.rows.assign(order.begin(), order.end());
    for (const Int row : order) chosen.weights.push_back(weights ? weights[row] : 1);
  } else if (weights) {
    std::vector<Int> by_fold;
    for (Int fold = 0; fold < kFolds; ++fold) {
      for (Int at = fold; at < count; at += kFolds) by_fold.push_back(order[at]);
    }
    resample(by_fold, weights, limit, [&](Int row) {
      if (chosen.rows.empty() || chosen.rows.back() != row) {
        chosen.rows.push_back(row), chosen.weights.push_back(0);
      }
      ++chosen.weights.back();
    });
  } else {
    const Int runs = std::max<Int>(limit / kFolds, 1);
    for (Int run = 0; run < runs; ++run) {
      const auto first = order.begin() + (2 * run + 1) * (count / kFolds) / (2 * runs) * kFolds;
      chosen.rows.insert(chosen.rows.end(), first, first + std::min(kFolds, count));
    }
    chosen.weights.resize(chosen.rows.size(), 1);
  }
  scale_to_effective_size(chosen.weights);
  return chosen;
}

}  // namespace nnkl
