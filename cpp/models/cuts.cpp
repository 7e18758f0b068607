#include "models/cuts.hpp"

#include <algorithm>

namespace nnkl {
namespace {

constexpr double kRidge = 2;  // keeps a few surprising rows from passing for a quadrant

struct Sums {
  double residual = 0, variance = 0;

  Sums operator+(Sums other) const {
    return {residual + other.residual, variance + other.variance};
  }
  Sums operator-(Sums other) const {
    return {residual - other.residual, variance - other.variance};
  }
  double step() const { return residual / (variance + kRidge); }
};

struct Candidate {
  Cut cut{};
  double chi_square = 0;
  std::array<Sums, 4> quadrants{};
};

// `table` is workspace. Its cell (a, b) becomes the sums over bins up to a and up to b.
void try_pair(const Binned& rows, const std::vector<Sums>& terms, Int first, Int second,
              std::vector<Sums>& table, Candidate& best) {
  const Int levels = rows.levels, last = levels - 1;
  const std::uint8_t *down = rows.bins + first * rows.count,
                     *across = rows.bins + second * rows.count;
  const auto cell = [&](Int a, Int b) -> Sums& { return table[a * levels + b]; };
  table.assign(levels * levels, {});
  for (Int row = 0; row < rows.count; ++row) {
    Sums& sums = cell(down[row], across[row]);
    sums = sums + terms[row];
  }
  for (Int a = 0; a < levels; ++a) {
    Sums running;
    for (Int b = 0; b < levels; ++b) {
      running = running + cell(a, b);
      cell(a, b) = a ? running + cell(a - 1, b) : running;
    }
  }
  for (Int a = 0; a < last; ++a) {
    for (Int b = 0; b < last; ++b) {
      const Sums low = cell(a, b), right = cell(a, last) - low, below = cell(last, b) - low;
      const std::array quadrants{low, right, below, cell(last, last) - cell(a, last) - below};
      double chi_square = 0;
      for (const Sums& sums : quadrants) chi_square += sums.residual * sums.step();
      // Cuts that part the rows alike differ only by rounding, which must not choose among them.
      if (chi_square > best.chi_square * (1 + 1e-9)) {
        best = {{first, second, a + 1, b + 1}, chi_square, quadrants};
      }
    }
  }
}

}  // namespace

std::vector<Cut> find_cuts(const Binned& rows, const double* residuals, const double* variances,
                           double threshold, Int most) {
  std::vector<Cut> cuts;
  std::vector<Sums> terms(rows.count), table;
  for (Int row = 0; row < rows.count; ++row) terms[row] = {residuals[row], variances[row]};
  while (std::ssize(cuts) < most) {
    Candidate best{.chi_square = threshold};
    for (Int first = 0; first < rows.dim; ++first) {
      // A lone column is paired with itself.
      for (Int second = first + (rows.dim > 1); second < rows.dim; ++second) {
        try_pair(rows, terms, first, second, table, best);
      }
    }
    if (!(best.chi_square > threshold)) break;
    cuts.push_back(best.cut);
    const auto [first, second, a, b] = best.cut;
    for (Int row = 0; row < rows.count; ++row) {
      const Int quadrant = 2 * (rows.bins[first * rows.count + row] >= a) +
                           (rows.bins[second * rows.count + row] >= b);
      terms[row].residual -= terms[row].variance * best.quadrants[quadrant].step();
    }
  }
  return cuts;
}

}  // namespace nnkl
