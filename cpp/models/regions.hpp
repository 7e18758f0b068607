// The regions of a Gaussian mixture's components, found by EM (Dempster, Laird and Rubin, 1977).
//
// A component's log density is linear in the monomials of u = (1, row), and so are the sums that
// fit it. Each half of an EM step is therefore one matrix product.
//
// The regions are fitted to all samples' rows together, so they know no row's label, and all folds
// can share them. What each sample has within a region is then fitted out of fold (mixtures.hpp).
#pragma once

#include <vector>

#include "models/tiles.hpp"

namespace nnkl {

// Where u[i] u[j], with j <= i, stands among the monomials.
constexpr Int monomial(Int i, Int j) { return i * (i + 1) / 2 + j; }
constexpr Int monomial_count(Int dim) { return monomial(dim + 1, 0); }

// Components x monomials: the coefficients of a row's log shares. A single region needs none.
struct Regions {
  Int components = 1;
  std::vector<double> coefficients;
};

// EM on a bounded number of rows, whose monomials it keeps from step to step.
class RegionSearch {
 public:
  RegionSearch(WeightedRows rows, int threads);

  // Halves each region across the column in which it looks most like two groups, and takes EM
  // steps.
  Regions split(const Regions& regions) const;

 private:
  struct Tile;
  struct ColumnCut;

  template <class Add>
  std::vector<double> sum_over_tiles(const Regions& regions, Int size, const Add& add) const;
  std::vector<ColumnCut> find_cuts(const Regions& regions) const;

  int threads_;
  Int dim_, terms_, tiles_, length_;
  Scratch<double> monomials_;    // tiles x terms x length
  std::vector<double> weights_;  // tiles x length, and zero for the padding
};

// Folds x components x monomials: their sums over each fold's rows, by shares and weights.
std::vector<double> region_sums(const Regions& regions, WeightedRows rows, int threads);

}  // namespace nnkl
