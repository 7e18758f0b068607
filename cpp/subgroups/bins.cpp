#include "subgroups/bins.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace nnkl {
namespace {

// A binary search without branches. On values in random order, every second branch of the usual
// one is mispredicted, which makes it five times slower.
class EdgeSearch {
 public:
  explicit EdgeSearch(std::span<const double> edges)
      : padded_(std::bit_ceil(edges.size() + 1), std::numeric_limits<double>::quiet_NaN()) {
    std::ranges::copy(edges, padded_.begin());
  }

  // Calls `use(row, count)` with the number of edges at or below each value. The searches of
  // several values go in step, so that one need not wait for the last comparison of another.
  template <class Use>
  void for_each(std::span<const double> values, Use use) const {
    constexpr Int kTogether = 8;
    const double* edges = padded_.data();
    for (Int start = 0; start < std::ssize(values); start += kTogether) {
      const Int size = std::min(kTogether, std::ssize(values) - start);
      double group[kTogether] = {};
      Int counts[kTogether] = {};
      std::copy_n(values.data() + start, size, group);
      for (Int step = std::ssize(padded_) / 2; step > 0; step /= 2) {
        for (Int i = 0; i < kTogether; ++i) {
          counts[i] += step & -Int{edges[counts[i] + step - 1] <= group[i]};
        }
      }
      for (Int i = 0; i < size; ++i) use(start + i, counts[i]);
    }
  }

 private:
  std::vector<double> padded_;
};

}  // namespace

void find_bins(std::span<const double> values, std::span<const double> edges, std::uint8_t* bins) {
  EdgeSearch(edges).for_each(
      values, [=](Int row, Int count) { bins[row] = static_cast<std::uint8_t>(count); });
}

void interpolate(std::span<const double> values, std::span<const double> knots,
                 const double* heights, double* out) {
  std::vector<double> slopes(knots.size() - 1);
  for (Int piece = 0; piece < std::ssize(slopes); ++piece) {
    const double width = knots[piece + 1] - knots[piece];
    slopes[piece] = width > 0 ? (heights[piece + 1] - heights[piece]) / width : 0;
  }
  EdgeSearch(knots.subspan(1, knots.size() - 2)).for_each(values, [&](Int row, Int piece) {
    const double inside = std::clamp(values[row], knots.front(), knots.back());
    out[row] = heights[piece] + slopes[piece] * (inside - knots[piece]);
  });
}

void add_cross_table(std::span<const std::uint8_t> first, const std::uint8_t* second, Int side,
                     Int* table) {
  for (Int row = 0; row < std::ssize(first); ++row) {
    if (first[row] < side && second[row] < side) ++table[first[row] * side + second[row]];
  }
}

}  // namespace nnkl
