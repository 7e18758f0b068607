#include "models/densities.hpp"

#include <numeric>

#include "models/ordering.hpp"
#include "preprocess/sorting.hpp"

namespace nnkl {
namespace {

constexpr Int kFewestChosen = 100;  // of each sample, however many samples there are
// Nats a row. A space in which single Gaussians fit worse by this much seldom wins with mixtures.
constexpr double kDecisiveLead = 0.5;

struct ColumnWorkspace {
  std::vector<double> values, sorted;
  Sorter sorter;
};

// Appends a column of the rows.
void append_column(Rows rows, Int column, std::vector<double>& values) {
  const Int start = std::ssize(values);
  values.resize(start + rows.count);
  for (Int i = 0; i < rows.count; ++i) values[start + i] = rows[i][column];
}

void scale_columns(std::span<const GivenSample> samples, bool clip_outliers, int threads,
                   Densities& fit) {
  const Int dim = samples[0].rows.dim, count = std::ssize(fit.weights);
  const Int levels = std::min(count, kMaxQuantiles);
  const auto has_weights = [](const GivenSample& sample) { return sample.weights != nullptr; };
  const double* weights = std::ranges::any_of(samples, has_weights) ? fit.weights.data() : nullptr;
  fit.maps.resize(dim), fit.quantiles.resize(dim * levels);
  parallel_for<ColumnWorkspace>(dim, threads, [&](Int j, ColumnWorkspace& own) {
    own.values.clear(), own.values.reserve(count), own.sorted.resize(count);
    for (const GivenSample& sample : samples) append_column(sample.rows, j, own.values);
    write_quantiles(own.values, own.sorter.argsort(own.values), weights, own.sorted.data());
    fit.maps[j] = fit_scaling(own.sorted, clip_outliers);
    const double step = static_cast<double>(count) / static_cast<double>(levels);
    for (Int level = 0; level < levels; ++level) {
      fit.quantiles[j * levels + level] = own.sorted[static_cast<Int>((level + 0.5) * step)];
    }
  });
}

std::vector<ColumnMap> with_curves(std::vector<ColumnMap> maps,
                                   std::span<const GivenSample> samples, Int count, int threads) {
  parallel_for<ColumnWorkspace>(std::ssize(maps), threads, [&](Int j, ColumnWorkspace& own) {
    own.sorted.resize(count);
    std::vector<std::span<const double>> columns;
    double* sorted = own.sorted.data();
    for (const auto& [rows, weights] : samples) {
      own.values.clear();
      append_column(rows, j, own.values);
      write_quantiles(own.values, own.sorter.argsort(own.values), weights, sorted);
      columns.emplace_back(sorted, rows.count);
      sorted += rows.count;
    }
    maps[j].curve = fit_curve(maps[j], columns);
  });
  return maps;
}

std::vector<Int> order_rows(std::span<const GivenSample> samples, std::span<const Int> starts,
                            const std::vector<ColumnMap>& maps, int threads) {
  Unset<double> keys(starts.back());
  for (Int s = 0; s < std::ssize(samples); ++s) {
    order_keys(maps.data(), samples[s].rows, threads, &keys[starts[s]]);
  }
  std::vector<Int> order(starts.back());
  parallel_for<Sorter>(std::ssize(samples), threads, [&](Int s, Sorter& sorter) {
    const auto own = sorter.argsort(std::span(keys).subspan(starts[s], samples[s].rows.count));
    std::ranges::transform(own, &order[starts[s]], [&](Int row) { return row + starts[s]; });
  });
  return order;
}

// A bounded number of the given rows, on which the space and the regions are chosen.
struct ChoiceRows {
  ChoiceRows(std::span<const GivenSample> samples, std::span<const Int> starts,
             const Densities& fit, Int most)
      : dim(samples[0].rows.dim) {
    const Int limit = std::max<Int>(most / std::ssize(samples), kFewestChosen);
    for (Int s = 0; s < std::ssize(samples); ++s) {
      const auto& [rows, given_weights] = samples[s];
      const Subsample chosen = subsample(std::span(fit.order).subspan(starts[s], rows.count), limit,
                                         given_weights ? fit.weights.data() : nullptr);
      Int at = std::ssize(values);
      values.resize(at + chosen.rows.size() * dim);
      for (const Int row : chosen.rows) {
        for (Int j = 0; j < dim; ++j) values[at++] = rows[row - starts[s]][j];
        folds.push_back(fit.folds[row]);
      }
      numbers.insert(numbers.end(), chosen.rows.begin(), chosen.rows.end());
      weights.insert(weights.end(), chosen.weights.begin(), chosen.weights.end());
      sizes.push_back(std::ssize(chosen.rows));
    }
  }

  // These rows with other values.
  Stacked with(const std::vector<double>& points) const {
    return {{{points.data(), std::ssize(weights), dim}, weights.data(), folds.data()}, sizes};
  }

  Int dim;
  std::vector<double> values, weights;
  std::vector<Int> numbers, folds, sizes;
};

// The rows in the whitened space of some column maps, at first with one Gaussian a sample.
struct WhitenedSpace {
  WhitenedSpace(const ChoiceRows& rows, std::vector<ColumnMap> column_maps, int threads)
      : maps(std::move(column_maps)), points(rows.values.size()) {
    const Rows given = rows.with(rows.values).all.rows;
    std::vector<double> slopes(given.count);
    map_rows(maps.data(), nullptr, given, threads, points.data(), slopes.data());
    const Stacked stacked = rows.with(points);
    is_normal = std::ranges::all_of(stacked.samples(), looks_normal);
    whitening = fit_whitening(stacked, threads);
    map_rows(nullptr, whitening.matrix.data(), stacked.all.rows, threads, points.data(), nullptr);
    const double total =
        std::inner_product(slopes.begin(), slopes.end(), rows.weights.begin(), 0.0);
    log_jacobian = total / stacked.all.total() + whitening.log_determinant;
    choice = judge_regions({}, stacked, threads);
  }

  double fit() const { return choice.fit + log_jacobian; }

  std::vector<ColumnMap> maps;
  std::vector<double> points;
  bool is_normal;
  Whitening whitening;
  double log_jacobian;  // on average
  MixtureChoice choice;
};

bool any_bends(const std::vector<ColumnMap>& maps) {
  return std::ranges::any_of(maps, [](const ColumnMap& map) { return map.curve.bends(); });
}

// The space whose mixtures fit best. Components are tried only in spaces that could still win.
WhitenedSpace choose_space(std::vector<WhitenedSpace> spaces, const ChoiceRows& rows,
                           const DensityOptions& options, int threads) {
  const double leading_fit = std::ranges::max_element(spaces, {}, &WhitenedSpace::fit)->fit();
  for (WhitenedSpace& space : spaces) {
    if (space.is_normal || space.fit() < leading_fit - kDecisiveLead) continue;
    space.choice = add_components(std::move(space.choice), rows.with(space.points),
                                  options.max_components, options.mixture_cost, threads);
  }
  return std::move(*std::ranges::max_element(spaces, {}, &WhitenedSpace::fit));
}

}  // namespace

Stacked Densities::stacked() const {
  return {{{points.data(), std::ssize(weights), std::ssize(maps)}, weights.data(), folds.data()},
          sizes};
}

Densities fit_densities(std::span<const GivenSample> samples, const Int* ids,
                        const DensityOptions& options, int threads) {
  Densities fit;
  std::vector<Int> starts{0};
  for (const auto& [rows, weights] : samples) {
    fit.sizes.push_back(rows.count);
    starts.push_back(starts.back() + rows.count);
  }
  const Int count = starts.back(), dim = samples[0].rows.dim;
  threads = useful_threads(count * dim, threads);
  fit.weights.resize(count, 1);
  for (Int s = 0; s < std::ssize(samples); ++s) {
    if (!samples[s].weights) continue;
    std::copy_n(samples[s].weights, fit.sizes[s], &fit.weights[starts[s]]);
    scale_to_effective_size(std::span(fit.weights).subspan(starts[s], fit.sizes[s]));
  }
  scale_columns(samples, options.clip_outliers, threads, fit);
  fit.order = order_rows(samples, starts, fit.maps, threads);
  fit.folds = assign_folds(fit.order, ids);

  const ChoiceRows rows(samples, starts, fit, options.choice_rows);
  std::vector<WhitenedSpace> spaces;
  spaces.emplace_back(rows, fit.maps, threads);
  if (options.curves && !spaces[0].is_normal) {
    std::vector<ColumnMap> maps = with_curves(fit.maps, samples, count, threads);
    if (any_bends(maps)) spaces.emplace_back(rows, std::move(maps), threads);
  }
  WhitenedSpace best = choose_space(std::move(spaces), rows, options, threads);
  fit.is_warped = any_bends(best.maps);

  fit.maps = std::move(best.maps), fit.whitening = std::move(best.whitening);
  fit.points.resize(count * dim);
  if (rows.numbers == fit.order) {
    for (Int at = 0; at < count; ++at) {
      for (Int j = 0; j < dim; ++j) fit.points[fit.order[at] * dim + j] = best.points[at * dim + j];
    }
  } else {
    for (Int s = 0; s < std::ssize(samples); ++s) {
      map_rows(fit.maps.data(), fit.whitening.matrix.data(), samples[s].rows, threads,
               &fit.points[starts[s] * dim], nullptr);
    }
  }
  // Unless it is clipped, a wild row that the choice has not seen could own a covariance.
  const bool refits = std::ssize(rows.weights) < count && options.clip_outliers;
  fit.mixtures = refits ? fit_mixtures(best.choice.regions, fit.stacked(), threads)
                        : std::move(best.choice.mixtures);
  return fit;
}

}  // namespace nnkl
