#include "models/ordering.hpp"

#include <bit>
#include <numeric>
#include <stdexcept>

#include "models/tiles.hpp"

namespace nnkl {
namespace {

constexpr int kPositionBits = 31;
constexpr Int kPositionMask = (Int{1} << kPositionBits) - 1;

// 32 bits that never fall as the value rises. Values that they cannot tell apart are few.
Int coarse_key(double value) {
  const auto rounded = static_cast<float>(std::min(std::max(value, -1e38), 1e38));
  const auto bits = std::bit_cast<std::uint32_t>(rounded);
  return bits ^ (0x80000000u | (0u - (bits >> 31)));
}

template <int Bits>
void sort_by_keys(std::vector<Int>& words, std::vector<Int>& spare) {
  constexpr int kPasses = (32 + Bits - 1) / Bits;
  const auto digit = [](Int word, int pass) {
    return (word >> (kPositionBits + pass * Bits)) & ((1 << Bits) - 1);
  };
  std::uint32_t starts[kPasses][1 << Bits] = {};
  for (const Int word : words) {
    for (int pass = 0; pass < kPasses; ++pass) ++starts[pass][digit(word, pass)];
  }
  for (int pass = 0; pass < kPasses; ++pass) {
    if (Bits > 8) check_interrupt();
    std::exclusive_scan(starts[pass], starts[pass] + (1 << Bits), starts[pass], 0u);
    for (const Int word : words) spare[starts[pass][digit(word, pass)]++] = word;
    words.swap(spare);
  }
}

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

std::span<const Int> Sorter::argsort(std::span<const double> values) {
  const Int count = std::ssize(values);
  if (count > kPositionMask) throw std::length_error("there are too many rows to sort");
  words_.resize(count), spare_.resize(count);
  // Differences from one of the values keep the digits that a common offset would take.
  for (Int i = 0; i < count; ++i)
    words_[i] = coarse_key(values[i] - values[0]) << kPositionBits | i;
  if (count < 4096) {
    sort_by_keys<8>(words_, spare_);
  } else {
    sort_by_keys<11>(words_, spare_);
  }
  const auto is_lower = [&](Int a, Int b) { return values[a] < values[b]; };
  for (Int first = 0, last = 0; first < count; first = last) {
    const Int key = words_[first] >> kPositionBits;
    while (last < count && words_[last] >> kPositionBits == key) words_[last++] &= kPositionMask;
    Int *begin = words_.data() + first, *end = words_.data() + last;
    if (!std::is_sorted(begin, end, is_lower)) std::stable_sort(begin, end, is_lower);
  }
  return words_;
}

void Sorter::sort(std::span<const double> values, const double* weights, double* out) {
  const std::span<const Int> order = argsort(values);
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
