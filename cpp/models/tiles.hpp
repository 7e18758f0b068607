// What the fits share: tiles of rows (see dense.hpp), and sums that no thread count changes.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "models/dense.hpp"
#include "parallel.hpp"
#include "rows.hpp"
#include "simd/dispatch.hpp"

namespace nnkl {

inline constexpr Int kFolds = 5;
// A fold whose model was fitted to the rows of this one.
constexpr Int next_fold(Int fold) { return (fold + 1) % kFolds; }
// An odd number of cache lines, so that a tile's rows do not evict each other.
inline constexpr Int kTileRows = 248;

// Waking threads for each stage of a small fit costs more than they save.
inline int useful_threads(Int cells, int threads) {
  return static_cast<int>(std::clamp<Int>(cells / 16384, 1, std::max(threads, 1)));
}

// Aligned memory that grows on demand, and is neither kept nor cleared when it does.
template <class T>
class Scratch {
 public:
  T* take(Int size) {
    if (size > size_) {
      constexpr Int kLine = 64;
      memory_.reset(new T[size + kLine / sizeof(T)]);
      const auto address = static_cast<Int>(reinterpret_cast<std::uintptr_t>(memory_.get()));
      data_ = memory_.get() + (-address & (kLine - 1)) / sizeof(T);
      size_ = size;
    }
    return data_;
  }
  T* data() const { return data_; }

 private:
  std::unique_ptr<T[]> memory_;
  T* data_ = nullptr;
  Int size_ = 0;
};

// Leaves new elements unset, so that the threads which write them also fetch their pages.
template <class T>
struct UnsetAllocator : std::allocator<T> {
  template <class U>
  struct rebind {
    using other = UnsetAllocator<U>;
  };
  template <class U>
  void construct(U*) {}
};

template <class T>
using Unset = std::vector<T, UnsetAllocator<T>>;

// Rows with weights that sum to their effective size, and folds where a fit needs them.
struct WeightedRows {
  Rows rows;
  const double* weights;
  const Int* folds;

  WeightedRows slice(Int first, Int count) const {
    return {{rows[first], count, rows.dim}, weights + first, folds ? folds + first : nullptr};
  }
  double total() const;
  std::vector<double> mean() const;
};

// Rows of several samples, one sample after another.
struct Stacked {
  WeightedRows all;
  std::span<const Int> sizes;

  std::vector<WeightedRows> samples() const;
};

// Part `item` of [0, count) when that is cut into `items` even parts.
struct Part {
  Part(Int item, Int items, Int count)
      : first(count * item / items), size(count * (item + 1) / items - first) {}
  Int first, size;
};

// Writes a tile with a row of ones and then the columns, for rows[place(0)], rows[place(1)], ...
// The padding is zero. Returns the tile's length.
template <class Place>
Int lift(Rows rows, Int count, const Place& place, Scratch<double>& scratch) {
  const Int length = round_up(count, kDoubles);
  double* tile = scratch.take((rows.dim + 1) * length);
  for (Int j = 0; j <= rows.dim; ++j) std::fill_n(tile + (j + 1) * length - kDoubles, kDoubles, 0);
  std::fill_n(tile, count, 1);
  for (Int i = 0; i < count; ++i) {
    const double* row = rows[place(i)];
    for (Int j = 0; j < rows.dim; ++j) tile[(j + 1) * length + i] = row[j];
  }
  return length;
}

inline Int lift(Rows rows, Part part, Scratch<double>& scratch) {
  return lift(rows, part.size, [&](Int i) { return part.first + i; }, scratch);
}

// Calls body(fold, row numbers) for each fold that has rows in `part`. Null `folds` are all 0.
template <class Body>
void for_each_fold(const Int* folds, Part part, std::vector<Int>& numbers, const Body& body) {
  numbers.resize(kFolds * part.size);
  Int counts[kFolds] = {};
  for (Int row = part.first; row < part.first + part.size; ++row) {
    const Int fold = folds ? folds[row] : 0;
    numbers[fold * part.size + counts[fold]++] = row;
  }
  for (Int fold = 0; fold < kFolds; ++fold) {
    if (counts[fold]) body(fold, std::span<const Int>(&numbers[fold * part.size], counts[fold]));
  }
}

// The sum of what body(item, sums, workspace) adds to `size` sums. Items are grouped by their
// count alone and groups are added in order, so the threads change no digit.
template <class Workspace, class Body>
std::vector<double> sum_in_order(Int items, Int size, int threads, const Body& body) {
  constexpr Int kMostGroups = 64, kMostSums = 1 << 21;
  const Int groups = std::max<Int>(std::min({items / 2, kMostGroups, kMostSums / size}), 1);
  std::vector<std::vector<double>> sums(groups);
  parallel_for<Workspace>(groups, threads, [&](Int group, Workspace& workspace) {
    const Part part(group, groups, items);
    sums[group].resize(size);
    for (Int item = part.first; item < part.first + part.size; ++item) {
      if (item > part.first) check_interrupt();
      body(item, sums[group].data(), workspace);
    }
  });
  for (Int group = 1; group < groups; ++group) {
    for (Int i = 0; i < size; ++i) sums[0][i] += sums[group][i];
  }
  return std::move(sums[0]);
}

// For each fold, or for all rows if they have none, the weighted sum of u u' with
// u = (1, row - centre). Only the lower triangles are complete.
std::vector<double> lifted_moments(WeightedRows rows, const double* centre, int threads);

// The lower triangular V for which V A V' = I, for symmetric matrices A of one size.
class InverseFactor {
 public:
  explicit InverseFactor(Int size);

  // Where A's entries with i <= j go, before each `compute`.
  double& entry(Int i, Int j) { return matrix_.data()[i * stride_ + j]; }
  void compute(double least_pivot);
  const double* operator[](Int row) const { return factor_.data() + row * stride_; }
  Int stride() const { return stride_; }
  double log_determinant() const;  // of V

 private:
  Int size_, stride_;
  Scratch<double> matrix_, factor_;
};

}  // namespace nnkl
