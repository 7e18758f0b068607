#include "preprocess/unit_errors.hpp"

#include <vector>

namespace nnkl {

void add_unit_errors(const float* scores, Int dim, const double* masses, std::span<const Int> units,
                     double* by_unit, double* squares) {
  const Int count = std::ssize(units);
  // Features are measured from the first row's, so that a constant one has no error at all. Its
  // rounding errors would be the same in every row, and so look like perfect dependence.
  const auto visit_features = [&](Int row, const auto& visit) {
    for (Int column = 0; column < dim; ++column) {
      const double score = scores[row * dim + column];
      const double origin = scores[column];
      visit(column, score - origin);
      visit(dim + column, score * score - origin * origin);
    }
  };
  std::vector<double> means(2 * dim);
  for (Int row = 0; row < count; ++row) {
    visit_features(row, [&](Int feature, double value) { means[feature] += masses[row] * value; });
  }
  for (Int row = 0; row < count; ++row) {
    visit_features(row, [&](Int feature, double value) {
      const double error = masses[row] * (value - means[feature]);
      by_unit[units[row] * 2 * dim + feature] += error;
      squares[feature] += error * error;
    });
  }
}

}  // namespace nnkl
