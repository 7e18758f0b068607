#include "preprocess/regular.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "models/tiles.hpp"

namespace nnkl {
namespace {

// Beyond this many products, BLAS gains more than the calls from Python cost.
constexpr Int kMostProducts = 1 << 20;
constexpr double kSafeRange = 0x1p50, kFar = 0x1p9;
constexpr double kLeastUnexplained = 1e-4;  // share of a column's variance
constexpr double kDistantSquared = 8;       // between two samples' means, in standard deviations

bool have_ordinary_ranges(Int dim, std::span<const double> low, std::span<const double> high) {
  for (Int column = 0; column < dim; ++column) {
    double shared_low = low[column], shared_high = high[column];
    for (Int at = column; at < std::ssize(low); at += dim) {
      const double range = high[at] - low[at];
      if (range < 1 / kSafeRange || range > kSafeRange || std::abs(low[at]) > kFar * range) {
        return false;
      }
      shared_low = std::max(shared_low, low[at]);
      shared_high = std::min(shared_high, high[at]);
    }
    if (shared_low > shared_high) return false;
  }
  return true;
}

}  // namespace

bool is_regular(std::span<const Rows> samples, std::span<const double> low,
                std::span<const double> high) {
  const Int dim = samples[0].dim;
  Int count = 0;
  for (const Rows& rows : samples) count += rows.count;
  if ((count + dim) * dim > kMostProducts / dim || !have_ordinary_ranges(dim, low, high)) {
    return false;
  }
  // The products of a constant, the columns and, last, an indicator of the first sample. Each
  // pivot of their elimination is what the earlier ones leave unexplained.
  const Int size = dim + 2;
  std::vector<double> products(size * size);
  for (const Rows& rows : samples) {
    const std::vector<double> ones(rows.count, 1.0);
    const std::vector<double> sums = lifted_moments({rows, ones.data(), nullptr}, low.data(), 1);
    const bool is_first = &rows == samples.data();
    for (Int j = 0; j <= dim; ++j) {
      for (Int l = 0; l <= j; ++l) products[j * size + l] += sums[j * (dim + 1) + l];
      if (is_first) products[(dim + 1) * size + j] = sums[j * (dim + 1)];
    }
  }
  products.back() = static_cast<double>(samples[0].count);
  std::vector<double> variances(size);
  for (Int pivot = 0; pivot <= dim; ++pivot) {
    const double unexplained = products[pivot * size + pivot];
    if (!(unexplained > kLeastUnexplained * variances[pivot])) return false;
    for (Int j = pivot + 1; j < size; ++j) {
      const double factor = products[j * size + pivot] / unexplained;
      for (Int l = pivot + 1; l <= j; ++l) {
        products[j * size + l] -= factor * products[l * size + pivot];
      }
      if (pivot == 0) variances[j] = products[j * size + j];
    }
  }
  // With shares p and q of the rows, the indicator's explained over unexplained part is p q d^2.
  const double explained = variances.back() - products.back();
  return samples.size() != 2 ||
         explained < kDistantSquared * variances.back() / count * products.back();
}

}  // namespace nnkl
