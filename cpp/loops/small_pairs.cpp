#include "loops/small_pairs.hpp"

#include <algorithm>

#include "loops/dependence.hpp"
#include "preprocess/cells.hpp"
#include "preprocess/scan.hpp"

namespace nnkl {
namespace {

ResidualSigns check_fit(const SmoothRatio& fit, const Densities& densities, Int dim) {
  std::vector<float> scores;
  std::vector<double> labels, weights, logits;
  for (const Int row : densities.order) {
    scores.insert(scores.end(), &fit.scores[row * dim], &fit.scores[row * dim] + dim);
    labels.push_back(row < densities.sizes[0]);
    weights.push_back(densities.weights[row]);
    logits.push_back(fit.regression.logits[row]);
  }
  const Scores ordered{scores.data(), std::ssize(labels), dim};
  return check_residuals({ordered, labels.data(), weights.data(), logits.data()}, 1);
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
  bool has_cells = false;
  for (const Int column : scan.repeating) {
    has_cells |= !spread_column(stacked.data(), count, x.dim, column, options).empty();
  }
  if (!has_cells) stacked.clear();
  return stacked;
}

PairFit fit_pair(GivenSample x, GivenSample y, const DensityOptions& density_options,
                 const RatioOptions& ratio_options) {
  const Int dim = x.rows.dim;
  const GivenSample samples[] = {x, y};
  PairFit fit;
  const Densities& densities = fit.densities = fit_densities(samples, nullptr, density_options, 1);
  const Rows quantiles{densities.quantiles.data(), dim, std::ssize(densities.quantiles) / dim};
  DensityView view{quantiles, densities.stacked(), densities.order.data(), densities.mixtures};
  fit.ratio = fit_ratio(x.rows, y.rows, view, ratio_options, 1);
  std::vector<Int> next_folds = densities.folds;
  for (Int& fold : next_folds) fold = next_fold(fold);
  view.stacked.all.folds = next_folds.data();
  fit.model_in_sample = model_ratio(view, ratio_options.model_clip, 1);
  fit.signs = check_fit(fit.ratio, densities, dim);
  return fit;
}

}  // namespace nnkl
