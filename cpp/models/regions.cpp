#include "models/regions.hpp"

#include <cmath>
#include <limits>

namespace nnkl {
namespace {

constexpr int kSteps = 4;
constexpr double kRidge = 1e-3;  // on the components' variances, in whitened units

// The E step: writes components x length shares, which sum to each observation's weight.
const double* share_out(const Regions& regions, const double* monomials, const double* weights,
                        Int length, Scratch<double>& scratch) {
  if (regions.components == 1) return weights;
  const Int terms = std::ssize(regions.coefficients) / regions.components;
  double* shares = scratch.take(regions.components * length);
  dense().multiply(regions.coefficients.data(), regions.components, terms, monomials, length,
                   shares);
  dense().softmax(shares, regions.components, length, weights);
  return shares;
}

// The M step. With u = (1, row), u' E[u u']^-1 u is one plus the squared Mahalanobis distance.
Regions fit_regions(const std::vector<double>& sums, Int components, Int dim) {
  const Int terms = monomial_count(dim);
  Regions regions{components, std::vector<double>(sums.size())};
  InverseFactor factor(dim + 1);
  for (Int region = 0; region < components; ++region) {
    const double* own = &sums[region * terms];
    const double count = own[0] + 1e-6, share = 1 / count, ridge = kRidge + 0.5 / (count + 1);
    for (Int i = 0; i <= dim; ++i) {
      for (Int j = 0; j <= i; ++j) factor.entry(j, i) = own[monomial(i, j)] * share;
      factor.entry(i, i) += ridge;
    }
    factor.entry(0, 0) = 1;
    factor.compute(kRidge);
    double* coefficients = &regions.coefficients[region * terms];
    for (Int i = 0; i <= dim; ++i) {
      for (Int j = 0; j <= i; ++j) {
        double precision = 0;
        for (Int k = i; k <= dim; ++k) precision += factor[k][i] * factor[k][j];
        coefficients[monomial(i, j)] = i == j ? -precision / 2 : -precision;
      }
    }
    coefficients[0] += std::log(count) + factor.log_determinant();
  }
  return regions;
}

// From the sums of the powers 0 to 4: the kurtosis less the squared skewness. It is 3 for a normal
// distribution, and falls to 1 for two points.
double unimodality(const double* powers) {
  const auto raw = [&](Int power) { return powers[power] / (powers[0] + 1e-9); };
  const double mean = raw(1);
  const double square = mean * mean;
  const double variance = std::max(raw(2) - square, 1e-6);
  const double third = raw(3) - 3 * mean * raw(2) + 2 * square * mean;
  const double fourth = raw(4) - 4 * mean * raw(3) + 6 * square * raw(2) - 3 * square * square;
  return (fourth - third * third / variance) / (variance * variance);
}

}  // namespace

struct RegionSearch::Tile {
  const double* monomials;
  const double* shares;
  Scratch<double> share_memory, spare;
};

struct RegionSearch::ColumnCut {
  Int column;
  double at;
};

RegionSearch::RegionSearch(WeightedRows rows, int threads)
    : threads_(threads),
      dim_(rows.rows.dim),
      terms_(monomial_count(dim_)),
      tiles_(ceil_div(rows.rows.count, kTileRows)),
      length_(round_up(ceil_div(rows.rows.count, tiles_), kDoubles)),
      weights_(tiles_ * length_) {
  monomials_.take(tiles_ * terms_ * length_);
  parallel_for<Scratch<double>>(tiles_, threads, [&](Int tile, Scratch<double>& lifted) {
    const Part part(tile, tiles_, rows.rows.count);
    const auto padded = [&](Int i) { return part.first + std::min(i, part.size - 1); };
    lift(rows.rows, length_, padded, lifted);
    dense().monomials(lifted.data(), dim_ + 1, length_,
                      monomials_.data() + tile * terms_ * length_);
    std::copy_n(rows.weights + part.first, part.size, &weights_[tile * length_]);
  });
}

// The sum of what add(tile, sums) adds for each tile, given its rows' shares in the regions.
template <class Add>
std::vector<double> RegionSearch::sum_over_tiles(const Regions& regions, Int size,
                                                 const Add& add) const {
  return sum_in_order<Tile>(tiles_, size, threads_, [&](Int item, double* sums, Tile& tile) {
    tile.monomials = monomials_.data() + item * terms_ * length_;
    tile.shares =
        share_out(regions, tile.monomials, &weights_[item * length_], length_, tile.share_memory);
    add(tile, sums);
  });
}

std::vector<RegionSearch::ColumnCut> RegionSearch::find_cuts(const Regions& regions) const {
  constexpr Int kPowers = 5;
  const Int size = dim_ * kPowers;
  const auto add_powers = [&](Tile& tile, double* sums) {
    const Int length = length_;
    double* powers = tile.spare.take(size * length);
    for (Int column = 0; column < dim_; ++column) {
      const double* values = tile.monomials + monomial(column + 1, 0) * length;
      double* power = powers + column * kPowers * length;
      std::fill_n(power, length, 1.0);
      for (Int degree = 1; degree < kPowers; ++degree, power += length) {
        for (Int i = 0; i < length; ++i) power[length + i] = power[i] * values[i];
      }
    }
    dense().dots(tile.shares, regions.components, powers, size, length, sums);
  };
  const std::vector<double> sums = sum_over_tiles(regions, regions.components * size, add_powers);
  std::vector<ColumnCut> cuts(regions.components);
  for (Int region = 0; region < regions.components; ++region) {
    double lowest = std::numeric_limits<double>::infinity();
    for (Int column = 0; column < dim_; ++column) {
      const double* powers = &sums[region * size + column * kPowers];
      const double score = unimodality(powers);
      if (!(score < lowest)) continue;
      lowest = score;
      cuts[region] = {column, powers[1] / (powers[0] + 1e-9)};
    }
  }
  return cuts;
}

Regions RegionSearch::split(const Regions& regions) const {
  const Int components = 2 * regions.components;
  const std::vector<ColumnCut> cuts = find_cuts(regions);
  const auto add_halves = [&](Tile& tile, double* sums) {
    const Int length = length_;
    double* halves = tile.spare.take(components * length);
    for (Int region = 0; region < regions.components; ++region) {
      const auto [column, at] = cuts[region];
      const double* values = tile.monomials + monomial(column + 1, 0) * length;
      const double* shares = tile.shares + region * length;
      double* upper = halves + 2 * region * length;
      double* lower = upper + length;
      for (Int i = 0; i < length; ++i) {
        const double share = shares[i];
        const double above = values[i] > at ? share : 0;
        upper[i] = above;
        lower[i] = share - above;
      }
    }
    dense().dots(halves, components, tile.monomials, terms_, length, sums);
  };
  const auto add_monomials = [&](Tile& tile, double* sums) {
    dense().dots(tile.shares, components, tile.monomials, terms_, length_, sums);
  };
  const Int size = components * terms_;
  Regions halved = fit_regions(sum_over_tiles(regions, size, add_halves), components, dim_);
  for (int step = 1; step < kSteps; ++step) {
    halved = fit_regions(sum_over_tiles(halved, size, add_monomials), components, dim_);
  }
  return halved;
}

std::vector<double> region_sums(const Regions& regions, WeightedRows rows, int threads) {
  struct SumWorkspace {
    std::vector<Int> numbers;
    Scratch<double> lifted, monomials, shares;
  };
  const Int dim = rows.rows.dim;
  const Int terms = monomial_count(dim);
  const Int size = regions.components * terms;
  const Int items = ceil_div(rows.rows.count, kFolds * kTileRows);
  const auto add_part = [&](Int item, double* sums, SumWorkspace& work) {
    const Part part(item, items, rows.rows.count);
    for_each_fold(rows.folds, part, work.numbers, [&](Int fold, std::span<const Int> numbers) {
      const Int count = std::ssize(numbers);
      const Int length = lift(rows.rows, count, [&](Int i) { return numbers[i]; }, work.lifted);
      double* monomials = work.monomials.take(terms * length);
      dense().monomials(work.lifted.data(), dim + 1, length, monomials);
      double* weights = work.lifted.data();  // over the row of ones, whose padding is zero
      for (Int i = 0; i < count; ++i) weights[i] = rows.weights[numbers[i]];
      const double* shares = share_out(regions, monomials, weights, length, work.shares);
      dense().dots(shares, regions.components, monomials, terms, length, sums + fold * size);
    });
  };
  return sum_in_order<SumWorkspace>(items, kFolds * size, threads, add_part);
}

}  // namespace nnkl
