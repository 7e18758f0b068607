#include "models/mixtures.hpp"

#include <cmath>
#include <numeric>

namespace nnkl {
namespace {

constexpr double kLogSqrtTwoPi = 0.9189385332046727;
// The regions have seen every row, so the held-out likelihood flatters them. They are charged this
// many nats a parameter: only a quarter of Akaike's penalty, since the folds take most of it. With
// less, wide Gaussian samples get mixtures; with more, clusters that lie apart are merged.
constexpr double kRegionCharge = 0.25;

// Folds x monomials: the sums of those of (1, row - centre) over each fold's rows. They are never
// written out, so this serves wide rows, and the centre serves samples that lie far apart.
std::vector<double> single_region_sums(WeightedRows rows, const double* centre, int threads) {
  const Int size = rows.rows.dim + 1;
  const std::vector<double> products = lifted_moments(rows, centre, threads);
  std::vector<double> sums;
  sums.reserve(kFolds * monomial_count(rows.rows.dim));
  for (Int row = 0; row < kFolds * size; ++row) {
    sums.insert(sums.end(), &products[row * size], &products[row * size] + row % size + 1);
  }
  return sums;
}

// One sample's rows in every fold and region: the sums of the monomials of (1, row - centre) over
// the other folds' rows.
struct Moments {
  Moments(const Regions& regions, WeightedRows rows, int threads)
      : terms(monomial_count(rows.rows.dim)),
        centre(regions.components > 1 ? std::vector<double>(rows.rows.dim) : rows.mean()) {
    const std::vector<double> by_fold = regions.components > 1
                                            ? region_sums(regions, rows, threads)
                                            : single_region_sums(rows, centre.data(), threads);
    const Int size = regions.components * terms;
    sums.resize(kFolds * size);
    for (Int fold = 0; fold < kFolds; ++fold) {
      for (Int other = 0; other < kFolds; ++other) {
        if (other == fold) continue;
        for (Int i = 0; i < size; ++i) sums[fold * size + i] += by_fold[other * size + i];
      }
    }
  }

  double sum(Int region, Int i, Int j) const { return sums[region * terms + monomial(i, j)]; }
  double count(Int region) const { return sum(region, 0, 0) + 1e-9; }
  double mean(Int region, Int i) const { return centre[i] + sum(region, i + 1, 0) / count(region); }
  double scatter(Int region, Int i, Int j) const {
    return sum(region, i + 1, j + 1) -
           sum(region, i + 1, 0) * sum(region, j + 1, 0) / count(region);
  }

  Int terms;
  std::vector<double> centre, sums;
};

// What all samples together say of one region, which a sample with few rows there leans on.
struct Prior {
  Prior(std::span<const Moments> samples, Int region, Int dim, bool is_single)
      : mean(dim), covariance(dim * dim) {
    double total = 0;
    for (const Moments& sample : samples) total += sample.count(region);
    const double added = is_single ? std::max(4.0 * (dim + 2) - total, 0.0) : 1;  // white rows
    for (Int i = 0; i < dim; ++i) {
      covariance[i * dim + i] = added;
      for (const Moments& sample : samples) {
        mean[i] += sample.count(region) / total * sample.mean(region, i);
        for (Int j = 0; j <= i; ++j) covariance[i * dim + j] += sample.scatter(region, i, j);
      }
      for (Int j = 0; j <= i; ++j) covariance[i * dim + j] /= total + added;
    }
  }

  std::vector<double> mean, covariance;
};

void add_component(const Moments& sample, Int region, const Prior& prior, InverseFactor& factor,
                   Mixtures& mixtures) {
  const Int dim = std::ssize(prior.mean), components = mixtures.components;
  const double count = sample.count(region), need = static_cast<double>(dim + 2);
  const double pull = components == 1 ? std::max(3 * need - count, 0.0) * 2 / 3
                                      : need + std::max(2 * need - count, 0.0);
  // Dividing by D + 2 rows fewer makes the precision unbiased, which is what a log density uses.
  const double scale = 1 / (count + pull - need);
  double largest = 1, total = 0;
  for (Int i = 0; i < dim; ++i) {
    const double mean = sample.mean(region, i);
    mixtures.means.push_back(components == 1 ? mean : mean + (prior.mean[i] - mean) / (count + 1));
    for (Int j = 0; j <= i; ++j) {
      factor.entry(j, i) =
          scale * (sample.scatter(region, i, j) + pull * prior.covariance[i * dim + j]);
    }
    largest = std::max(largest, factor.entry(i, i));
  }
  for (Int i = 0; i < dim; ++i) factor.entry(i, i) += 1e-12 * largest;
  factor.compute(1e-12 * largest);
  for (Int i = 0; i < dim; ++i)
    mixtures.factors.insert(mixtures.factors.end(), factor[i], factor[i] + dim);
  for (Int c = 0; c < components; ++c)
    total += sample.count(region - region % components + c) + 0.5;
  mixtures.log_weights.push_back(std::log((count + 0.5) / total));
}

// Mixtures in the form that measures tiles: each component whitens (1, row) by one product.
class Measurer {
 public:
  Measurer(const Mixtures& mixtures, Int dim)
      : dim_(dim), components_(mixtures.components), peaks_(mixtures.log_weights) {
    matrices_.reserve(peaks_.size() * dim * (dim + 1));
    for (Int row = 0; row < std::ssize(peaks_) * dim; ++row) {
      const double *factor = &mixtures.factors[row * dim], *mean = &mixtures.means[row - row % dim];
      matrices_.push_back(-std::inner_product(factor, factor + dim, mean, 0.0));
      matrices_.insert(matrices_.end(), factor, factor + dim);
      peaks_[row / dim] += std::log(factor[row % dim]) - kLogSqrtTwoPi;
    }
  }

  const double* measure(Int fold, const double* tile, Int length, Scratch<double>& scratch) const {
    double* parts = scratch.take(components_ * length);
    for (Int c = 0; c < components_; ++c) {
      const Int region = fold * components_ + c;
      dense().squared_norms(&matrices_[region * dim_ * (dim_ + 1)], dim_, dim_ + 1, tile, length,
                            parts + c * length);
    }
    dense().log_mixture(&peaks_[fold * components_], parts, components_, length);
    return parts;
  }

 private:
  Int dim_, components_;
  std::vector<double> peaks_, matrices_;
};

double held_out_fit(std::span<const Mixtures> mixtures, const Stacked& stacked, int threads) {
  double sum = 0;
  std::size_t at = 0;
  for (const auto& [rows, weights, folds] : stacked.samples()) {
    std::vector<double> densities(rows.count);
    log_densities(mixtures.subspan(at++, 1), rows, folds, threads, densities.data());
    sum += std::inner_product(densities.begin(), densities.end(), weights, 0.0);
  }
  return sum / stacked.all.total();
}

}  // namespace

std::vector<Mixtures> fit_mixtures(const Regions& regions, const Stacked& stacked, int threads) {
  const Int dim = stacked.all.rows.dim;
  std::vector<Moments> samples;
  for (const WeightedRows& rows : stacked.samples()) samples.emplace_back(regions, rows, threads);
  std::vector<Mixtures> mixtures(samples.size(), {regions.components, {}, {}, {}});
  InverseFactor factor(dim);
  for (Int region = 0; region < kFolds * regions.components; ++region) {
    const Prior prior(samples, region, dim, regions.components == 1);
    for (std::size_t s = 0; s < samples.size(); ++s) {
      add_component(samples[s], region, prior, factor, mixtures[s]);
    }
  }
  return mixtures;
}

MixtureChoice judge_regions(Regions regions, const Stacked& stacked, int threads) {
  std::vector<Mixtures> mixtures = fit_mixtures(regions, stacked, threads);
  const double fit = held_out_fit(mixtures, stacked, threads);
  return {fit, std::move(regions), std::move(mixtures)};
}

MixtureChoice add_components(MixtureChoice best, const Stacked& stacked, Int most, double price,
                             int threads) {
  if (best.regions.components >= most) return best;
  const RegionSearch search(stacked.all, threads);
  const double charge = kRegionCharge * monomial_count(stacked.all.rows.dim) / stacked.all.total();
  while (best.regions.components < most) {
    MixtureChoice next = judge_regions(search.split(best.regions), stacked, threads);
    next.fit -= price + charge * (next.regions.components - 1);
    if (!(next.fit > best.fit)) break;
    best = std::move(next);
  }
  return best;
}

void log_densities(std::span<const Mixtures> samples, Rows rows, const Int* folds, int threads,
                   double* out) {
  struct DensityWorkspace {
    std::vector<Int> numbers;
    Scratch<double> tile, parts;
  };
  std::vector<Measurer> measurers;
  for (const Mixtures& mixtures : samples) measurers.emplace_back(mixtures, rows.dim);
  const Int items = ceil_div(rows.count, (folds ? kFolds : 1) * kTileRows),
            used = folds ? 1 : kFolds;
  parallel_for<DensityWorkspace>(items, threads, [&](Int item, DensityWorkspace& own) {
    const Part part(item, items, rows.count);
    for_each_fold(folds, part, own.numbers, [&](Int first, std::span<const Int> numbers) {
      const Int count = std::ssize(numbers);
      const Int length = lift(rows, count, [&](Int i) { return numbers[i]; }, own.tile);
      for (Int s = 0; s < std::ssize(measurers); ++s) {
        double* sums = out + s * rows.count;
        for (const Int row : numbers) sums[row] = 0;
        for (Int fold = first; fold < first + used; ++fold) {
          const double* densities = measurers[s].measure(fold, own.tile.data(), length, own.parts);
          for (Int i = 0; i < count; ++i) sums[numbers[i]] += densities[i] * (1.0 / used);
        }
      }
    });
  });
}

}  // namespace nnkl
