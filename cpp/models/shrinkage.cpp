#include "models/shrinkage.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace nnkl {
namespace {

constexpr double kMostShared = 4, kMostOwn = 25;
// A family must beat chance by this many standard deviations, and a lone feature by this log Bayes
// factor. Otherwise samples of one law would seem to differ, since a variance cannot be negative.
constexpr double kFamilyMargin = 0.7, kLoneMargin = 0.5;
// The cavities change little with the variances, and cost far more to renew.
constexpr int kUpdates = 2;

// What the data say of one coefficient if its own prior is taken away.
struct Cavity {
  double estimate, noise;
};

// The probability that a coefficient is too large for its family's variance.
double stands_out(const Cavity& cavity, double shared, double candidates) {
  const double z2 = std::max(cavity.estimate * cavity.estimate / (shared + cavity.noise), 1.0);
  return 1 /
         (1 + candidates * std::exp(std::max(kLoneMargin - (z2 - 1 - std::log(z2)) / 2, -100.0)));
}

void update_family(std::span<const Cavity> cavities, double candidates, double& shared,
                   double* own) {
  double squares = 0, freedom = 0, freedom_variance = 0;
  for (std::size_t i = 0; i < cavities.size(); ++i) {
    const auto [estimate, noise] = cavities[i];
    const double lone = stands_out(cavities[i], shared, candidates),
                 kept = shared / (shared + noise);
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

std::vector<double> first_variances(std::span<const double> fixed,
                                    std::span<const Family> families) {
  std::vector<double> variances(fixed.begin(), fixed.end());
  for (const Family& family : families) {
    variances.insert(variances.end(), family.size, std::max(family.variance, kLeastVariance));
  }
  return variances;
}

}  // namespace

Shrinkage::Shrinkage(std::span<const double> fixed, std::span<const Family> families,
                     std::span<const double> inflation)
    : variances(first_variances(fixed, families)),
      families_(families.begin(), families.end()),
      inflation_(inflation),
      size_(std::ssize(variances)),
      factor_(size_) {}

std::vector<double> Shrinkage::solve(std::span<const double> information,
                                     std::vector<double> score) {
  for (Int i = 0; i < size_; ++i) {
    std::copy_n(&information[i * size_ + i], size_ - i, &factor_.entry(i, i));
    factor_.entry(i, i) += penalty(i);
  }
  factor_.compute(1 / std::ranges::max(variances));
  std::vector<double> whitened(size_);
  score.resize(factor_.stride());
  mean_.resize(factor_.stride());
  dense().dots(score.data(), 1, factor_[0], size_, factor_.stride(), whitened.data());
  dense().multiply(whitened.data(), 1, size_, factor_[0], factor_.stride(), mean_.data());
  return {mean_.begin(), mean_.begin() + size_};
}

void Shrinkage::tune() {
  if (mean_.empty()) return;
  std::vector<double> posterior(size_);
  for (Int i = 0; i < size_; ++i) {
    const double* row = factor_[i];
    for (Int j = 0; j <= i; ++j) posterior[j] += inflation_[j] * row[j] * row[j];
  }
  std::vector<Cavity> cavities(size_);
  for (Int i = 0; i < size_; ++i) {
    const double from_data = std::max(1 - posterior[i] / variances[i], 1e-12);
    cavities[i] = {mean_[i] / from_data, posterior[i] / from_data};
  }
  Int first = size_;
  for (const Family& family : families_) first -= family.size;
  for (auto& [size, shared, candidates] : families_) {
    for (int update = 0; update < kUpdates; ++update) {
      update_family(std::span(cavities).subspan(first, size), candidates, shared,
                    variances.data() + first);
    }
    first += size;
  }
}

}  // namespace nnkl
