#include "loops/survey.hpp"

#include <algorithm>
#include <bit>

#include "fixed_dim.hpp"
#include "loops/dependence.hpp"

namespace nnkl {
namespace {

constexpr std::uint64_t kBeyondSingle = (1ULL << 29) - 1;  // the bits that a float32 lacks
constexpr std::uint64_t kEmpty = ~0ULL;                    // a NaN

// Adding this makes 0, -0 and all values below 2^-124 equal. Such values need preparation too.
constexpr double kFlush = 0x1p-70;

std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value); }

// By open addressing, in a table so sparse that a first probe nearly always finds its slot empty.
bool repeats_a_value(Rows rows, Int column, SurveyWorkspace& slots) {
  const int width = std::bit_width(static_cast<std::uint64_t>(8 * rows.count));
  slots.assign(std::size_t{1} << width, kEmpty);
  for (Int i = 0; i < rows.count; ++i) {
    const std::uint64_t bits = bits_of(rows[i][column] + kFlush);
    std::size_t slot = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15 >> (64 - width);
    for (; slots[slot] != kEmpty; slot = (slot + 1) & (slots.size() - 1)) {
      if (slots[slot] == bits) return true;
    }
    slots[slot] = bits;
  }
  return false;
}

void write_moments(auto dim, Rows rows, double* __restrict low, double* __restrict high,
                   double* __restrict mean, double* __restrict covariance) {
  const double share = 1 / static_cast<double>(rows.count);
  for (Int j = 0; j < dim; ++j) low[j] = high[j] = rows[0][j], mean[j] = 0;
  for (Int i = 0; i < rows.count; ++i) {
    for (Int j = 0; j < dim; ++j) {
      low[j] = std::min(low[j], rows[i][j]);
      high[j] = std::max(high[j], rows[i][j]);
      mean[j] += share * rows[i][j];
    }
  }
  std::fill_n(covariance, dim * dim, 0.0);
  for (Int i = 0; i < rows.count; ++i) {
    for (Int j = 0; j < dim; ++j) {
      const double step = rows[i][j] - mean[j];
      for (Int l = 0; l < dim; ++l) covariance[j * dim + l] += step * (rows[i][l] - mean[l]);
    }
  }
  for (Int at = 0; at < dim * dim; ++at) covariance[at] *= share;
}

}  // namespace

void survey(Rows rows, const Survey& out, SurveyWorkspace& slots) {
  with_fixed_dim(rows.dim, [&](auto dim) {
    write_moments(dim, rows, out.low, out.high, out.mean, out.covariance);
  });
  *out.has_ties = false;
  for (Int j = 0; j < rows.dim && !*out.has_ties; ++j) {
    *out.has_ties = repeats_a_value(rows, j, slots) || dependence_lag(rows, j);
  }
  const auto is_single = [](double value) { return (bits_of(value) & kBeyondSingle) == 0; };
  *out.single_columns = std::count_if(out.high, out.high + rows.dim, is_single);
  if (*out.single_columns == rows.dim && !std::all_of(rows.data, rows[rows.count], is_single)) {
    *out.single_columns = -1;
  }
}

}  // namespace nnkl
