#include "metric/local_metric.hpp"

#include <algorithm>
#include <cmath>

#include "metric/eigensolver.hpp"

namespace nnkl {
namespace {

// B below this share of its two terms is only what rounding left of them.
constexpr double kCancelled = 1e-10;

}  // namespace

MetricBuilder::MetricBuilder() = default;
MetricBuilder::~MetricBuilder() = default;

// Eq. 26-27. Returns false if B is zero, noise or not finite.
bool MetricBuilder::bias_matrix(const ModelPair& models, const double* point, double count_ratio) {
  const double log_own = models.own.evaluate(point, bias_.data(), scratch_);
  const double log_other = models.other.evaluate(point, other_hessian_.data(), scratch_);
  // Only the ratio of the weights matters. The larger is set to 1, so neither overflows.
  const double log_ratio =
      2 * (log_other + std::log(count_ratio) - log_own) / static_cast<double>(models.own.dim);
  const double smaller = std::exp(-std::abs(log_ratio));
  const double own_weight = log_ratio > 0 ? 1 : smaller, other_weight = log_ratio > 0 ? smaller : 1;
  double size = 0, terms = 0;
  for (std::size_t i = 0; i < bias_.size(); ++i) {
    const double own = own_weight * bias_[i], other = other_weight * other_hessian_[i];
    bias_[i] = own - other;
    size += std::abs(own - other);
    terms += std::abs(own) + std::abs(other);
  }
  return size > kCancelled * terms;
}

// Eq. 28: A has B's eigenvectors, and each |eigenvalue| times the number that share its sign.
bool MetricBuilder::metric_from_bias(Int slot, double regularization) {
  if (!solver_->take(slot, values_.data(), vectors_.data())) return false;
  const double noise = Metric::kSmallestEigenvalue * std::max(-values_[0], values_.back());
  const double positive = std::ranges::count_if(values_, [&](double v) { return v > noise; });
  const double negative = std::ranges::count_if(values_, [&](double v) { return v < -noise; });
  for (double& value : values_) value *= value > 0 ? positive : -negative;
  const double largest = std::max(values_[0], values_.back());
  if (!std::isnormal(largest)) return false;
  const double floor = std::max(regularization, Metric::kSmallestEigenvalue);
  for (double& value : values_) value = std::max(value / largest, floor);
  return true;
}

void MetricBuilder::build(const ModelPair& models, std::span<const MetricPoint> points,
                          Metric* metrics) {
  const Int dim = models.own.dim;
  if (std::ssize(values_) != dim) {
    solver_ = std::make_unique<Eigensolver>(dim);
    values_.resize(dim);
    for (auto* matrix : {&bias_, &other_hessian_, &vectors_}) matrix->resize(dim * dim);
  }
  const Int count = std::ssize(points), slots = Eigensolver::slots();
  for (Int first = 0; first < count; first += slots) {
    const Int used = std::min(slots, count - first);
    for (Int slot = 0; slot < used; ++slot) {
      const auto [point, count_ratio] = points[first + slot];
      if (bias_matrix(models, point, count_ratio)) solver_->put(slot, bias_.data());
    }
    solver_->solve();
    for (Int slot = 0; slot < used; ++slot) {
      if (!metric_from_bias(slot, models.regularization)) {
        // There is no bias to cancel, or no telling where it lies: measure plain distances.
        std::ranges::fill(values_, 1.0);
        std::ranges::fill(vectors_, 0.0);
        for (Int i = 0; i < dim; ++i) vectors_[i * dim + i] = 1;
      }
      metrics[first + slot].assign(dim, values_.data(), vectors_.data());
    }
  }
}

}  // namespace nnkl
