// Gaussian mixtures of several samples, one per sample and fold, each fitted without its fold.
//
// The samples share their components' regions. Each sample has its own weights, means and
// covariances in those regions.
#pragma once

#include <span>
#include <vector>

#include "models/regions.hpp"
#include "models/tiles.hpp"

namespace nnkl {

// One sample's mixtures.
struct Mixtures {
  Int components;
  std::vector<double> log_weights;  // folds x components
  std::vector<double> means;        // folds x components x dim
  std::vector<double> factors;      // ... x dim x dim: lower triangular, and they whiten
};

// The rows must be whitened.
std::vector<Mixtures> fit_mixtures(const Regions& regions, const Stacked& stacked, int threads);

struct MixtureChoice {
  double fit;  // the held-out log likelihood a row, less the price
  Regions regions;
  std::vector<Mixtures> mixtures;
};

// The mixtures in these regions, and their fit.
MixtureChoice judge_regions(Regions regions, const Stacked& stacked, int threads);

// Doubles the components while that helps, up to `most`. More than one must gain `price` a row.
MixtureChoice add_components(MixtureChoice best, const Stacked& stacked, Int most, double price,
                             int threads);

// Writes samples x rows log densities: each row's by its fold, or if `folds` is null, the mean
// over all folds.
void log_densities(std::span<const Mixtures> samples, Rows rows, const Int* folds, int threads,
                   double* out);

}  // namespace nnkl
