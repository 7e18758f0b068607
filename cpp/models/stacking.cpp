#include "models/stacking.hpp"

#include <cmath>
#include <numeric>

#include "models/tiles.hpp"

namespace nnkl {
namespace {

constexpr double kRidge = 1;  // as a standard normal prior: it settles experts that are alike
constexpr int kMaxSteps = 40;
constexpr int kMaxHalvings = 30;
constexpr int kMaxSweeps = 2000;
constexpr double kConverged = 1e-4;  // nats that a further step would gain

// The loss of one tile of logits, which it replaces by the probabilities of label 1.
double tile_loss(double* logits, Part part, BinaryOutcomes outcomes) {
  const Int length = round_up(part.size, kDoubles);
  const double* labels = outcomes.labels + part.first;
  const double* weights = outcomes.weights + part.first;
  alignas(64) double odds[kTileRows] = {};
  alignas(64) double logs[kTileRows];
  for (Int i = 0; i < part.size; ++i) odds[i] = -std::abs(logits[i]);
  dense().exp(odds, length);
  for (Int i = 0; i < length; ++i) logs[i] = 1 + odds[i];
  dense().log(logs, length);
  double loss = 0;
#pragma omp simd reduction(+ : loss)
  for (Int i = 0; i < part.size; ++i) {
    loss += weights[i] * (logs[i] + std::abs(logits[i]) / 2 + (0.5 - labels[i]) * logits[i]);
    logits[i] = 0.5 + std::copysign(1 / (1 + odds[i]) - 0.5, logits[i]);
  }
  return loss;
}

// The penalised loss near some coefficients, of which the last is the intercept.
struct Quadratic {
  double loss = 0, penalty = 0;
  std::vector<double> gradient, hessian;  // the gradient points downhill
};

Quadratic expand(Rows experts, BinaryOutcomes outcomes, double log_odds,
                 const std::vector<double>& coefficients) {
  const Int size = experts.count + 1;
  const Int tiles = ceil_div(experts.dim, kTileRows);
  Quadratic local{0, 0, std::vector<double>(size), std::vector<double>(size * size)};
  Scratch<double> scratch;
  for (Int item = 0; item < tiles; ++item) {
    const Part part(item, tiles, experts.dim);
    const Int length = round_up(part.size, kDoubles);
    double* terms = scratch.take((2 * size + 1) * length);
    double* scaled = terms + size * length;
    double* values = scaled + size * length;  // logits, then probabilities, then residuals
    for (Int j = 0; j < size; ++j) {
      double* row = terms + j * length;
      double* end = j < experts.count ? std::copy_n(experts[j] + part.first, part.size, row)
                                      : std::fill_n(row, part.size, 1.0);
      std::fill(end, row + length, 0.0);
    }
    dense().multiply(coefficients.data(), 1, size, terms, length, values);
    for (Int i = 0; i < part.size; ++i) values[i] += log_odds;
    local.loss += tile_loss(values, part, outcomes);
    double* curvatures = scaled + experts.count * length;  // the intercept's row
    std::fill(curvatures + part.size, curvatures + length, 0.0);
    for (Int i = 0; i < part.size; ++i) {
      const double weight = outcomes.weights[part.first + i];
      curvatures[i] = weight * values[i] * (1 - values[i]);
      values[i] = weight * (outcomes.labels[part.first + i] - values[i]);
    }
    for (Int j = 0; j < experts.count; ++j) {
      for (Int i = 0; i < length; ++i)
        scaled[j * length + i] = terms[j * length + i] * curvatures[i];
    }
    dense().dots(terms, size, values, 1, length, local.gradient.data());
    dense().dots(terms, size, scaled, size, length, local.hessian.data());
  }
  for (Int j = 0; j < size; ++j) {
    local.penalty += kRidge * coefficients[j] * coefficients[j] / 2;
    local.gradient[j] -= kRidge * coefficients[j];
    local.hessian[j * size + j] += kRidge;
  }
  return local;
}

// The step to the quadratic's minimum at which no expert's weight is negative, by coordinates.
std::vector<double> newton_step(const Quadratic& local, const std::vector<double>& coefficients) {
  const Int size = std::ssize(coefficients);
  std::vector<double> step(size);
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    double largest_move = 0;
    for (Int j = 0; j < size; ++j) {
      const double* row = &local.hessian[j * size];
      const double slope =
          local.gradient[j] - std::inner_product(row, row + size, step.begin(), 0.0);
      double target = step[j] + slope / row[j];
      if (j + 1 < size) target = std::max(target, -coefficients[j]);
      largest_move = std::max(largest_move, std::abs(target - step[j]));
      step[j] = target;
    }
    if (largest_move < 1e-10) break;
  }
  return step;
}

}  // namespace

double log_loss(std::span<const double> logits, BinaryOutcomes outcomes) {
  const Int tiles = ceil_div(std::ssize(logits), kTileRows);
  double loss = 0;
  for (Int item = 0; item < tiles; ++item) {
    const Part part(item, tiles, std::ssize(logits));
    double tile[kTileRows];
    std::copy_n(&logits[part.first], part.size, tile);
    loss += tile_loss(tile, part, outcomes);
  }
  return loss;
}

BinaryStack fit_binary_stack(Rows experts, BinaryOutcomes outcomes) {
  double totals[2] = {};
  for (Int i = 0; i < experts.dim; ++i) {
    totals[0] += outcomes.weights[i] * (1 - outcomes.labels[i]);
    totals[1] += outcomes.weights[i] * outcomes.labels[i];
  }
  const double log_odds = std::log(totals[1] / totals[0]);
  std::vector<double> coefficients(experts.count, 1.0 / experts.count);
  coefficients.push_back(0);
  Quadratic local = expand(experts, outcomes, log_odds, coefficients);
  for (int count = 0; count < kMaxSteps; ++count) {
    check_interrupt();
    const std::vector<double> start = coefficients;
    const std::vector<double> step = newton_step(local, start);
    const double before = local.loss + local.penalty;
    const double promised =
        std::inner_product(step.begin(), step.end(), local.gradient.begin(), 0.0);
    for (int halvings = 0; halvings < kMaxHalvings; ++halvings) {
      for (std::size_t j = 0; j < step.size(); ++j)
        coefficients[j] = start[j] + std::ldexp(step[j], -halvings);
      local = expand(experts, outcomes, log_odds, coefficients);
      if (local.loss + local.penalty <= before + kConverged) break;
    }
    if (!(promised > kConverged)) break;
  }
  const double intercept = coefficients.back();
  coefficients.pop_back();
  return {coefficients, intercept, local.loss};
}

}  // namespace nnkl
