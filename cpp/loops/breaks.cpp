#include "loops/breaks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "parallel.hpp"

namespace nnkl {
namespace {

using Vector = std::vector<double>;

// The grid is even in the arcsine, where an estimate's error is the same everywhere.
constexpr int kGridSize = 12;
constexpr double kGridEnd = 1.45;
// In a persistent series one large shock looks like a step. So without a break, the shock at that
// step may instead come from a Student-t law with these degrees of freedom.
constexpr double kShockFreedom = 4;
constexpr double kTiny = 1e-9;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Vector whitened(const double* values, Int count, double memory) {
  Vector result(count);
  result[0] = std::sqrt(1 - memory * memory) * values[0];
  for (Int t = 1; t < count; ++t) result[t] = values[t] - memory * values[t - 1];
  return result;
}

void project_out(Vector& values, const std::vector<Vector>& basis) {
  for (const Vector& unit : basis) {
    const double share = dot(values, unit);
    for (Int t = 0; t < std::ssize(values); ++t) values[t] -= share * unit[t];
  }
}

// The products of a vector with the whitened step, and ramp, that start at each place. A ramp is
// the sum of all later steps, each times its interval: the time that has passed before it.
struct Products {
  Vector step, ramp;

  Products(const Vector& values, const Vector& intervals, double memory)
      : step(values.size()), ramp(values.size()) {
    double later_values = 0;
    double later_steps = 0;
    for (Int t = std::ssize(values) - 1; t >= 0; --t) {
      step[t] = values[t] + (1 - memory) * later_values;
      ramp[t] = later_steps;
      later_values += values[t];
      later_steps += intervals[t] * step[t];
    }
  }
};

// The products of a break's regressors with each other, once the mean is projected out of them.
struct Gram {
  double step, cross, ramp, shock;
};

// What all series share at one coefficient.
struct BreakDesign {
  double memory;
  Vector intervals;
  std::vector<Vector> basis;  // of the whitened mean, orthonormal
  std::vector<Gram> grams;
  double inflation;  // the restricted likelihood's determinants, as a factor on a sum of squares

  BreakDesign(Int count, double coefficient, const BreakOptions& options)
      : memory(coefficient), intervals(count), grams(count) {
    const bool line = options.line;
    std::adjacent_difference(options.times, options.times + count, intervals.begin());
    // A whitened step is 1 at its place and `rest` from then on.
    const double rest = 1 - memory;
    double ramp_sum = 0;
    double ramp_squares = 0;
    for (Int t = count - 1; t >= 0; --t) {
      const double later = count - 1 - t;
      grams[t] = {1 + later * rest * rest, rest * ramp_sum, ramp_squares, 1};
      ramp_squares += intervals[t] * (2 * grams[t].cross + intervals[t] * grams[t].step);
      ramp_sum += intervals[t] * (1 + later * rest);
    }
    double determinant = 1 / (1 - memory * memory);
    Vector regressor(count, 1.0);
    for (int degree = 0; degree <= line; ++degree) {
      Vector unit = whitened(regressor.data(), count, memory);
      project_out(unit, basis);
      const double squared = dot(unit, unit);
      for (double& value : unit) value /= std::sqrt(squared);
      determinant *= squared;
      const auto [step, ramp] = Products(unit, intervals, memory);
      for (Int t = 0; t < count; ++t) {
        grams[t].step -= step[t] * step[t];
        grams[t].cross -= step[t] * ramp[t];
        grams[t].ramp -= ramp[t] * ramp[t];
        grams[t].shock -= unit[t] * unit[t];
      }
      basis.push_back(std::move(unit));
      regressor.assign(options.times, options.times + count);
    }
    inflation = std::pow(determinant, 1.0 / (count - 1 - line));
  }
};

// The least inflated sums of squares at one step, over the coefficients tried so far.
struct Best {
  double with_break = std::numeric_limits<double>::infinity();
  double without_shock = std::numeric_limits<double>::infinity();
  double shock_share = 0;  // the shock's square, over the sum of squares without it
};

void score_series(const double* values, Int count, const std::vector<BreakDesign>& designs,
                  bool line, const Breaks& out) {
  std::vector<Best> best(count);
  double plain = std::numeric_limits<double>::infinity();
  // A series that the mean fits exactly leaves only rounding errors, which must not count.
  const double floor = 1e-20 * std::inner_product(values, values + count, values, 1e-200);
  for (const BreakDesign& design : designs) {
    Vector residuals = whitened(values, count, design.memory);
    project_out(residuals, design.basis);
    const double total = dot(residuals, residuals) + floor;
    const auto less = [&](double gain) { return std::max(total - gain, kTiny * total); };
    const auto [step, ramp] = Products(residuals, design.intervals, design.memory);
    plain = std::min(plain, total * design.inflation);
    for (Int t = 2; t < count - 1; ++t) {
      const Gram& gram = design.grams[t];
      double gain = step[t] * step[t] / gram.step;
      if (line) {
        const double overlap = gram.cross / gram.step;
        const double bend = ramp[t] - overlap * step[t];
        gain += bend * bend / std::max(gram.ramp - overlap * gram.cross, kTiny);
      }
      if (design.memory == 0) out.gains[t] = gain;
      if (const double fit = less(gain) * design.inflation; fit < best[t].with_break) {
        best[t].with_break = fit;
        out.memories[t] = design.memory;
      }
      const double shock = residuals[t] * residuals[t] / gram.shock;
      if (const double fit = less(shock) * design.inflation; fit < best[t].without_shock) {
        best[t].without_shock = fit;
        best[t].shock_share = shock / less(shock);
      }
    }
  }
  const double freedom = count - 1 - line;
  for (Int t = 2; t < count - 1; ++t) {
    const auto [with_break, without_shock, share] = best[t];
    const double shock_cost = (kShockFreedom + 1) * std::log1p(freedom * share / kShockFreedom);
    out.log_ratios[t] = std::min(freedom * std::log(plain / with_break),
                                 freedom * std::log(without_shock / with_break) + shock_cost) /
                        2;
  }
}

}  // namespace

void find_breaks(Rows series, const BreakOptions& options, const Breaks& breaks) {
  const Int count = series.dim;
  std::vector<BreakDesign> designs;
  for (int place = 0; place < kGridSize; ++place) {
    const double memory = std::sin(kGridEnd * place / (kGridSize - 1));
    designs.emplace_back(count, std::min(memory, options.max_memory), options);
    if (memory >= options.max_memory) break;
  }
  for (double* out : {breaks.log_ratios, breaks.gains, breaks.memories}) {
    std::fill_n(out, series.count * count, 0.0);
  }
  for (Int row = 0, at = 0; row < series.count; ++row, at += count) {
    check_interrupt();
    score_series(series[row], count, designs, options.line,
                 {breaks.log_ratios + at, breaks.gains + at, breaks.memories + at});
  }
}

}  // namespace nnkl
