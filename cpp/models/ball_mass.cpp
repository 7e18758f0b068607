#include "models/ball_mass.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "parallel.hpp"

namespace nnkl {
namespace {

constexpr double kLogSqrtTwoPi = 0.9189385332046727;
constexpr double kSqrtHalf = 0.7071067811865476;

// Phi(w) / phi(w) + 1 / w - 1 / w^3 for w < 0: Mills' ratio less the start of its expansion.
double mills_remainder(double w) {
  const double r = 1 / w, r2 = r * r;
  if (w < -12) return r * r2 * r2 * (-3 + r2 * (15 - 105 * r2));
  return 0.5 * std::erfc(-w * kSqrtHalf) * std::exp(0.5 * w * w + kLogSqrtTwoPi) + r - r * r2;
}

// The law of sum_j (sqrt(variance_j) Z_j + offset_j)^2, whose cumulant generating function is
//   K(s) = sum_j s offset_j^2 / t_j - log(t_j) / 2,  with t_j = 1 - 2 s variance_j.
// The saddlepoint is held as t_j of the largest variance, which is positive just where K exists.
class SquaredDistance {
 public:
  SquaredDistance(const double* variances, const double* squared_offsets, Int dim)
      : variances_(variances),
        squared_offsets_(squared_offsets),
        dim_(dim),
        top_(*std::max_element(variances, variances + dim)) {
    move_to(1);
  }

  // Solves K'(s) = bound from the last solution, by Newton's method on log K' against log t,
  // which is nearly a straight line.
  void solve(double bound) {
    for (int iteration = 0; iteration < 200; ++iteration) {
      const double step = std::log(slope_ / bound) * 2 * top_ * slope_ / (curvature_ * t_);
      // Steps shrink with time, so that the iteration cannot cycle between two plateaus.
      const double limit = 40.0 / (10 + iteration);
      move_to(t_ * std::exp(std::clamp(step, -limit, limit)));
      if (std::abs(step) < 0.02) break;
    }
  }

  // The log probability of at most `bound`, once solved for it.
  double log_cdf(double bound) {
    // The formulas are 0 / 0 at the mean, and smooth across it.
    if (std::abs(saddle()) * std::sqrt(curvature_) < 1e-2) {
      move_to(1 + 2e-2 * top_ / std::sqrt(curvature_));
    }
    const double s = saddle();
    double w2 = 0, third = 0, fourth = 0, product = 1;
    for (Int j = 0; j < dim_; ++j) {
      const double t = 1 - 2 * s * variances_[j], inverse = 1 / t;
      const double g = variances_[j] * inverse, h = squared_offsets_[j] * inverse * inverse;
      w2 += inverse - 1 + 4 * s * s * variances_[j] * h;
      third += 8 * g * g * (g + 3 * h);
      fourth += 48 * g * g * g * (g + 4 * h);
      product *= t;  // One logarithm serves many dimensions.
      if (product > 1e100 || product < 1e-100) {
        w2 += std::log(product);
        product = 1;
      }
    }
    w2 += std::log(product);
    const double sd = std::sqrt(curvature_), u = s * sd, w = std::copysign(std::sqrt(w2), s);
    if (w > -0.5) {  // Barndorff-Nielsen's r*.
      return std::log(0.5 * std::erfc(-(w + std::log(u / w) / w) * kSqrtHalf));
    }
    // Lugannani and Rice's formula with its second-order term, without which small balls in one
    // dimension are 15% too heavy. The last term makes up for what `solve` left.
    const double skew = third / curvature_ / sd, kurtosis = fourth / curvature_ / curvature_;
    const double second = kurtosis / 8 - 5 * skew * skew / 24 - skew / (2 * u) - 1 / (u * u);
    return std::log(mills_remainder(w) - (1 + second) / u) - 0.5 * w2 - kLogSqrtTwoPi -
           s * (bound - slope_);
  }

 private:
  double saddle() const { return (1 - t_) / (2 * top_); }

  void move_to(double t) {
    t_ = t;
    const double s = saddle();
    double slope = 0, curvature = 0;
#pragma omp simd reduction(+ : slope, curvature)
    for (Int j = 0; j < dim_; ++j) {
      const double inverse = 1 / (1 - 2 * s * variances_[j]);
      const double g = variances_[j] * inverse, h = squared_offsets_[j] * inverse * inverse;
      slope += g + h;
      curvature += 2 * g * (g + 2 * h);
    }
    slope_ = slope;
    curvature_ = curvature;
  }

  const double* variances_;
  const double* squared_offsets_;
  Int dim_;
  double top_;
  double t_ = 1, slope_ = 0, curvature_ = 0;  // The saddlepoint, and K' and K'' there.
};

double log_add(double a, double b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// Squared offsets of `centre` from a component's mean, along the component's axes.
void project(const MixtureStack& stack, Int component, const double* centre,
             double* __restrict out) {
  const Int dim = stack.dim;
  const double* mean = stack.means + component * dim;
  for (Int j = 0; j < dim; ++j) {
    const double* axis = stack.axes + (component * dim + j) * dim;
    double offset = 0;
#pragma omp simd reduction(+ : offset)
    for (Int l = 0; l < dim; ++l) offset += axis[l] * (centre[l] - mean[l]);
    out[j] = offset * offset;
  }
}

void measure_centre(const MixtureStack& stack, const Balls& balls, Int row, double* squared_offsets,
                    double* out) {
  const double* radii = balls.squared_radii + row * balls.per_centre;
  for (Int c = 0; c < stack.components; ++c) {
    const Int component = balls.mixture[row] * stack.components + c;
    project(stack, component, balls.centres + row * stack.dim, squared_offsets);
    SquaredDistance law(stack.variances + component * stack.dim, squared_offsets, stack.dim);
    for (Int b = 0; b < balls.per_centre; ++b) {
      law.solve(radii[b]);
      const double mass = stack.log_weights[component] + law.log_cdf(radii[b]);
      out[b] = c == 0 ? mass : log_add(out[b], mass);
    }
  }
}

}  // namespace

void log_ball_mass(const MixtureStack& stack, const Balls& balls, int threads, double* out) {
  const auto measure_tile = [&](Int first, Int size, std::vector<double>& squared_offsets) {
    squared_offsets.resize(stack.dim);
    for (Int row = first; row < first + size; ++row) {
      measure_centre(stack, balls, row, squared_offsets.data(), out + row * balls.per_centre);
    }
  };
  parallel_tiles<std::vector<double>>(balls.count, 64, threads, measure_tile);
}

}  // namespace nnkl
