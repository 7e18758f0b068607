// The regions of a Gaussian mixture's components, found by EM for all folds at once.
//
// A component's log density is linear in the monomials of u = (1, row), and so are the sums that
// fit it. Each half of an EM step is therefore one matrix product.
#pragma once

#include <vector>

#include "models/tiles.hpp"

namespace nnkl {

// Where u[i] u[j], with j <= i, stands among the monomials.
constexpr Int monomial(Int i, Int j) { return i * (i + 1) / 2 + j; }
constexpr Int monomial_count(Int dim) { return monomial(dim + 1, 0); }

// Folds x components x monomials: the coefficients of a row's log shares. Each fold's are fitted
// to the rows of the other folds. A single region needs none.
struct Regions {
  Int components = 1;
  std::vector<double> coefficients;
};

// Halves each region across the column in which it looks most like two groups, and takes EM steps.
Regions split_regions(const Regions& regions, WeightedRows rows, int threads);

// Folds x components x monomials: their sums over the other folds' rows, by shares and weights.
std::vector<double> region_sums(const Regions& regions, WeightedRows rows, int threads);

}  // namespace nnkl
