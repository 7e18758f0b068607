#include "models/ratio.hpp"

#include <cmath>

namespace nnkl {
namespace {

// All pairs of columns, or if they are too many, those whose mean product differs most.
std::vector<Int> choose_pairs(const float* scores, const Stacked& stacked,
                              const RatioOptions& options, int threads) {
  const Int dim = stacked.all.rows.dim;
  std::vector<Int> cells;
  for (Int i = 0; i < dim; ++i) {
    for (Int j = i + 1; j < dim; ++j) cells.push_back(i * dim + j);
  }
  if (std::ssize(cells) > options.max_products) {
    std::vector<double> contrasts(dim * dim);
    for (const WeightedRows& sample : stacked.samples()) {
      const auto sums = score_products(scores, sample.rows.count, dim, sample.weights, threads);
      const double total = sample.total();
      for (const Int cell : cells) contrasts[cell] = sums[cell] / total - contrasts[cell];
      scores += sample.rows.count * dim;
    }
    const Int kept = std::min<Int>(options.screened_products, std::ssize(cells));
    std::ranges::partial_sort(cells, cells.begin() + kept, std::greater{},
                              [&](Int cell) { return std::abs(contrasts[cell]); });
    cells.resize(kept);
  }
  std::vector<Int> pairs;
  for (const Int cell : cells) pairs.push_back(cell / dim);
  for (const Int cell : cells) pairs.push_back(cell % dim);
  return pairs;
}

// A curve has its column's factor. A product decorrelates as soon as either of its columns does.
std::vector<double> feature_inflation(const Features& features, std::vector<double> columns) {
  columns.resize(features.dim, 1);
  std::vector<double> inflation{1, 1};  // of the constant and the model
  for (Int order = 0; order < features.orders; ++order) {
    inflation.insert(inflation.end(), columns.begin(), columns.end());
  }
  const Int products = std::ssize(features.pairs) / 2;
  for (Int at = 0; at < products; ++at) {
    inflation.push_back(
        std::min(columns[features.pairs[at]], columns[features.pairs[products + at]]));
  }
  return inflation;
}

}  // namespace

std::vector<double> model_ratio(const DensityView& densities, double clip, int threads) {
  const auto& [points, weights, folds] = densities.stacked.all;
  Scratch<double> scratch;
  double* both = scratch.take(2 * points.count);
  log_densities(densities.mixtures, points, folds, threads, both);
  std::vector<double> ratio(points.count);
  for (Int i = 0; i < points.count; ++i) {
    ratio[i] = std::min(std::max(both[i] - both[points.count + i], -clip), clip);
  }
  return ratio;
}

SmoothRatio fit_ratio(Rows x, Rows y, const DensityView& densities, const RatioOptions& options,
                      int threads, const std::vector<double>& column_inflation) {
  const Int dim = x.dim, count = x.count + y.count;
  threads = useful_threads(count * dim, threads);
  SmoothRatio fit;
  fit.scores.resize(count * dim);
  normal_scores(densities.quantiles, x, threads, fit.scores.data());
  normal_scores(densities.quantiles, y, threads, &fit.scores[x.count * dim]);
  fit.model = model_ratio(densities, options.model_clip, threads);

  const std::vector<WeightedRows> samples = densities.stacked.samples();
  const double n = samples[0].total(), m = samples[1].total(), balanced_size = 4 * n * m / (n + m);
  const Int supported = std::max<Int>(std::llround(1.1 * std::pow(balanced_size, 0.25)), 2);
  const Int orders = std::clamp<Int>(std::min(supported, options.max_curves / dim), 1, kMaxOrders);
  fit.features = {dim, orders,
                  choose_pairs(fit.scores.data(), densities.stacked, options, threads)};
  fit.offset = std::log(n / m);

  const Design design{fit.features.basis(), fit.scores.data(), fit.model.data(), count};
  const std::vector<double> inflation = feature_inflation(fit.features, column_inflation);
  const WeightedRows& all = densities.stacked.all;
  const Int* folds = column_inflation.empty() ? nullptr : all.folds;
  const Outcomes outcomes{x.count, all.weights, densities.order, inflation, folds};
  fit.regression = fit_logistic(design, outcomes, fit.features.families(), threads);
  return fit;
}

}  // namespace nnkl
