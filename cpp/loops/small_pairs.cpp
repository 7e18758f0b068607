#include "loops/small_pairs.hpp"

#include <algorithm>
#include <cmath>

#include "loops/dependence.hpp"
#include "models/residuals.hpp"
#include "preprocess/cells.hpp"
#include "preprocess/scan.hpp"

namespace nnkl {
namespace {

bool has_failed(const SmoothRatio& fit, const Densities& densities, Int dim) {
  std::vector<float> scores;
  std::vector<double> labels, logits;
  for (const Int row : densities.order) {
    scores.insert(scores.end(), &fit.scores[row * dim], &fit.scores[row * dim] + dim);
    labels.push_back(row < densities.sizes[0]);
    logits.push_back(fit.logits[row]);
  }
  const Scores ordered{scores.data(), std::ssize(labels), dim};
  return check_residuals({ordered, labels.data(), densities.weights.data(), logits.data()}, 1)
      .has_failed;
}

}  // namespace

std::optional<std::vector<double>> prepare_pair(Rows x, Rows y, std::uint64_t seed) {
  const Rows samples[] = {x, y};
  const SampleScan scan = scan_samples(samples, 1);
  if (!scan.is_regular || !scan.first_identical.empty()) return std::nullopt;
  if (may_depend(x) || may_depend(y)) return std::nullopt;
  std::vector<double> stacked;
  if (scan.tied.empty()) return stacked;
  for (const Rows& rows : samples) stacked.insert(stacked.end(), rows.data, rows[rows.count]);
  const Int count = x.count + y.count;
  const Spreading options{seed_from_order({stacked.data(), count, x.dim}, seed), false, 1.0};
  for (const Int column : scan.repeating) {
    spread_column(stacked.data(), count, x.dim, column, options);
  }
  return stacked;
}

void smooth_log_ratios(Rows x, Rows y, const DensityOptions& density_options,
                       const RatioOptions& ratio_options, double* out) {
  const Int count = x.count + y.count, dim = x.dim;
  const GivenSample samples[] = {{x}, {y}};
  const Densities densities = fit_densities(samples, nullptr, density_options, 1);
  const Rows quantiles{densities.quantiles.data(), dim, std::ssize(densities.quantiles) / dim};
  const DensityView view{quantiles, densities.stacked(), densities.order.data(),
                         densities.mixtures};
  const SmoothRatio fit = fit_ratio(x, y, view, ratio_options, 1);
  if (has_failed(fit, densities, dim)) {
    std::fill_n(out, 2 * count, std::nan(""));
    return;
  }
  std::vector<Int> next_folds;
  for (const Int fold : densities.folds) next_folds.push_back((fold + 1) % kFolds);
  std::vector<double> seen(2 * count);
  log_densities(densities.mixtures, {densities.points.data(), count, dim}, next_folds.data(), 1,
                seen.data());
  double slope = std::max(fit.coefficients[1], 0.0), evidence = 0;
  for (Int row = 0; row < count; ++row) {  // as in _smooth_readings of _estimators/corrected.py
    const double p = 1 / (1 + std::exp(-fit.logits[row]));
    evidence += p * (1 - p) * slope * slope * fit.model[row] * fit.model[row];
  }
  slope *= evidence * evidence / (evidence * evidence + 8 * 8);
  const double clip = ratio_options.model_clip;
  for (Int row = 0; row < count; ++row) {  // as in SmoothRatio.held_out
    const double p = 1 / (1 + std::exp(-fit.logits[row])), variance = fit.logit_variances[row];
    const double kept = std::max(1 - p * (1 - p) * variance, 0.05);
    const double seen_model = std::clamp(seen[row] - seen[count + row], -clip, clip);
    const double log_ratio = fit.logits[row] - fit.offset;
    out[2 * row] = log_ratio - ((row < x.count) - p) * variance / kept;
    out[2 * row + 1] = log_ratio + slope * (seen_model - fit.model[row]);
  }
}

}  // namespace nnkl
