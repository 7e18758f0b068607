#include "models/shrinkage.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace nnkl {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kLeastVariance = 1e-8, kMostShared = 4, kMostOwn = 25;
// A family must beat chance by this many standard deviations, and a lone feature by this log Bayes
// factor. Otherwise samples of one law would seem to differ, since a variance cannot be negative.
constexpr double kFamilyMargin = 0.7, kLoneMargin = 0.5;

// What the data say of one coefficient if its own prior is taken away.
struct Cavity {
  double estimate, noise;
};

// The diagonal of the inverse of L L', by blocks of columns that skip the zeros of L's inverse.
VectorXd inverse_diagonal(const MatrixXd& lower) {
  constexpr Int kBlock = 24;
  const Int size = lower.rows();
  VectorXd diagonal(size);
  for (Int first = 0; first < size; first += kBlock) {
    const Int rest = size - first, width = std::min(kBlock, rest);
    MatrixXd columns = MatrixXd::Identity(rest, width);
    lower.bottomRightCorner(rest, rest).triangularView<Eigen::Lower>().solveInPlace(columns);
    diagonal.segment(first, width) = columns.colwise().squaredNorm();
  }
  return diagonal;
}

// The probability that a coefficient is too large for its family's variance.
double stands_out(const Cavity& cavity, double shared, double rivals) {
  const double z2 = std::max(cavity.estimate * cavity.estimate / (shared + cavity.noise), 1.0);
  return 1 / (1 + rivals * std::exp(std::max(kLoneMargin - (z2 - 1 - std::log(z2)) / 2, -100.0)));
}

void update_family(std::span<const Cavity> cavities, double rivals, double& shared, double* own) {
  double squares = 0, freedom = 0, freedom_variance = 0;
  for (std::size_t i = 0; i < cavities.size(); ++i) {
    const auto [estimate, noise] = cavities[i];
    const double lone = stands_out(cavities[i], shared, rivals), kept = shared / (shared + noise);
    squares += (1 - lone) * kept * kept * estimate * estimate;
    freedom += (1 - lone) * kept;
    freedom_variance += 2 * (1 - lone) * kept * kept;
    own[i] = std::max(2 * lone - 1, 0.0) * std::max(estimate * estimate - shared - noise, 0.0);
  }
  if (freedom > 0) {  // MacKay's fixed point, hurried on its slow way down to zero
    const double factor =
        squares / (freedom + kFamilyMargin * std::sqrt(freedom_variance)) / shared;
    shared *= factor * std::sqrt(std::min(factor, 1.0));
    shared = std::clamp(shared, kLeastVariance, kMostShared);
  }
  for (std::size_t i = 0; i < cavities.size(); ++i) {
    own[i] = std::clamp(shared + own[i], kLeastVariance, kMostOwn);
  }
}

}  // namespace

void shrink(Rows information, const double* score, const Families& families, Int rounds,
            double* variances, double* mean) {
  const Int size = information.dim;
  const Int fixed = size - std::accumulate(families.sizes.begin(), families.sizes.end(), Int{0});
  std::vector<Cavity> cavities(size);
  Eigen::LLT<MatrixXd> precision(size);
  for (Int round = 0;; ++round) {
    MatrixXd matrix = Eigen::Map<const MatrixXd>(information.data, size, size);
    matrix.diagonal() += Eigen::Map<const VectorXd>(variances, size).cwiseInverse();
    precision.compute(matrix);
    Eigen::Map<VectorXd>(mean, size) = precision.solve(Eigen::Map<const VectorXd>(score, size));
    if (round >= rounds) return;

    const VectorXd posterior = inverse_diagonal(precision.matrixLLT());
    for (Int i = fixed; i < size; ++i) {
      const double from_data = std::max(1 - posterior[i] / variances[i], 1e-12);
      cavities[i] = {mean[i] / from_data, posterior[i] / from_data};
    }
    Int first = fixed;
    for (std::size_t f = 0; f < families.sizes.size(); first += families.sizes[f++]) {
      update_family(std::span(cavities).subspan(first, families.sizes[f]), families.rivals[f],
                    families.variances[f], variances + first);
    }
  }
}

}  // namespace nnkl
