#include "models/tiles.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace nnkl {

double WeightedRows::total() const { return std::accumulate(weights, weights + rows.count, 0.0); }

std::vector<double> WeightedRows::mean() const {
  std::vector<double> sums(rows.dim);
  const double scale = 1 / total();
  for (Int i = 0; i < rows.count; ++i) {
    for (Int j = 0; j < rows.dim; ++j) sums[j] += scale * weights[i] * rows[i][j];
  }
  return sums;
}

std::vector<WeightedRows> Stacked::samples() const {
  std::vector<WeightedRows> samples;
  Int first = 0;
  for (const Int size : sizes) {
    samples.push_back(all.slice(first, size));
    first += size;
  }
  return samples;
}

std::vector<double> lifted_moments(WeightedRows rows, const double* centre, int threads) {
  struct MomentWorkspace {
    std::vector<Int> numbers;
    Scratch<double> tile;
  };
  const Int size = rows.rows.dim + 1, folds = rows.folds ? kFolds : 1;
  const Int items = ceil_div(rows.rows.count, folds * kTileRows);
  const auto add_part = [&](Int item, double* sums, MomentWorkspace& own) {
    const Part part(item, items, rows.rows.count);
    for_each_fold(rows.folds, part, own.numbers, [&](Int fold, std::span<const Int> numbers) {
      const Int count = std::ssize(numbers);
      const Int length = lift(rows.rows, count, [&](Int i) { return numbers[i]; }, own.tile);
      double* tile = own.tile.data();
      for (Int i = 0; i < count; ++i) tile[i] = std::sqrt(rows.weights[numbers[i]]);
      for (Int j = 1; j < size; ++j) {
        double* column = tile + j * length;
        const double shift = centre[j - 1];
        for (Int i = 0; i < length; ++i) column[i] = (column[i] - shift) * tile[i];
      }
      dense().dots(tile, size, tile, size, length, sums + fold * size * size);
    });
  };
  return sum_in_order<MomentWorkspace>(items, folds * size * size, threads, add_part);
}

InverseFactor::InverseFactor(Int size) : size_(size), stride_(round_up(size, kDoubles)) {
  std::fill_n(matrix_.take(size_ * stride_), size_ * stride_, 0);
  factor_.take(size_ * stride_);
}

void InverseFactor::compute(double least_pivot) {
  // What the last factoring left beside the diagonal is never used, but could grow to overflow.
  for (Int i = 0; i < size_; ++i) std::fill(&entry(i, i - i % kDoubles), &entry(i, i), 0);
  dense().inverse_factor(matrix_.data(), size_, stride_, least_pivot, factor_.data());
}

double InverseFactor::log_determinant() const {
  double sum = 0, product = 1;  // One logarithm serves many rows.
  for (Int i = 0; i < size_; ++i) {
    product *= (*this)[i][i];
    if (product > 1e100 || product < 1e-100) sum += std::log(std::exchange(product, 1));
  }
  return sum + std::log(product);
}

}  // namespace nnkl
