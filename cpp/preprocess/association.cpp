#include "preprocess/association.hpp"

#include <algorithm>
#include <cmath>

#include "parallel.hpp"
#include "preprocess/sorting.hpp"

namespace nnkl {
namespace {

constexpr Int kBins = 4;

// A value that is an edge goes with those below it, unless it is also the largest: a column of
// mostly ones would then have one bin.
LevelCodes quartile_bins(Rows numbers, Int column, Sorter& sorter) {
  std::vector<double> known;
  known.reserve(numbers.count);
  for (Int row = 0; row < numbers.count; ++row) {
    if (!std::isnan(numbers[row][column])) known.push_back(numbers[row][column]);
  }
  LevelCodes bins(numbers.count, -1);
  if (known.empty()) return bins;
  const std::span<const Int> order = sorter.argsort(known);
  double edges[kBins - 1];
  for (Int at = 1; at < kBins; ++at)
    edges[at - 1] = known[order[at * (std::ssize(order) - 1) / kBins]];
  const double largest = known[order.back()];
  for (Int row = 0; row < numbers.count; ++row) {
    const double value = numbers[row][column];
    if (std::isnan(value)) continue;
    Int bin = value == largest && value == edges[kBins - 2];
    for (const double edge : edges) bin += value > edge;
    bins[row] = bin;
  }
  return bins;
}

LevelCodes same_side(const LevelCodes& first, const LevelCodes& second) {
  LevelCodes agree(first.size());
  for (std::size_t row = 0; row < agree.size(); ++row) {
    const bool is_missing = (first[row] | second[row]) < 0;
    agree[row] = is_missing ? -1 : (first[row] < kBins / 2) == (second[row] < kBins / 2);
  }
  return agree;
}

struct Variable {
  explicit Variable(LevelCodes given)
      : codes(std::move(given)), counts(std::ranges::max(codes) + 2) {
    for (const Int code : codes) ++counts[code + 1];
    const auto known = static_cast<double>(std::ssize(codes) - counts[0]);
    for (std::size_t at = 1; at < counts.size(); ++at) shares.push_back(counts[at] / known);
  }

  LevelCodes codes;
  std::vector<Int> counts;     // of the missing values, and then of each code
  std::vector<double> shares;  // each code's, of the rows that have one
};

// Counts one variable against others. The rows of its commonest code are never visited, since the
// other variable's totals tell their counts. For a flag of missing values that is nearly all rows.
class CrossTabulator {
 public:
  explicit CrossTabulator(const Variable& down)
      : down_(down), commonest_(std::ranges::max_element(down.counts) - down.counts.begin()) {
    for (Int row = 0; row < std::ssize(down.codes); ++row) {
      if (down.codes[row] + 1 != commonest_) other_rows_.push_back(row);
    }
  }

  // Row-major, with a first row and column for missing values.
  std::vector<Int> table_with(const Variable& across) const {
    const Int height = std::ssize(down_.counts);
    const Int width = std::ssize(across.counts);
    std::vector<Int> table(height * width);
    for (const Int row : other_rows_) {
      ++table[(down_.codes[row] + 1) * width + across.codes[row] + 1];
    }
    for (Int j = 0; j < width; ++j) {
      Int rest = across.counts[j];
      for (Int i = 0; i < height; ++i) rest -= table[i * width + j];
      table[commonest_ * width + j] = rest;
    }
    return table;
  }

 private:
  const Variable& down_;
  Int commonest_;
  std::vector<Int> other_rows_;
};

// The squared covariances of the two variables' standardised indicators, over the rows that have
// both, times the number of all rows. Without missing values, that is Pearson's statistic.
double chi_square(const Variable& down, const Variable& across, const std::vector<Int>& table) {
  const Int height = std::ssize(down.shares);
  const Int width = std::ssize(across.shares);
  const auto count = [&](Int i, Int j) {
    return static_cast<double>(table[(i + 1) * (width + 1) + j + 1]);
  };
  std::vector<double> row_totals(height), column_totals(width);
  double total = 0;
  for (Int i = 0; i < height; ++i) {
    for (Int j = 0; j < width; ++j) {
      row_totals[i] += count(i, j);
      column_totals[j] += count(i, j);
    }
    total += row_totals[i];
  }
  double sum = 0;
  for (Int i = 0; i < height; ++i) {
    for (Int j = 0; j < width; ++j) {
      const double p = down.shares[i];
      const double q = across.shares[j];
      const double excess = count(i, j) - p * column_totals[j] - q * row_totals[i] + p * q * total;
      if (p * q > 0) sum += excess * excess / (p * q);
    }
  }
  return sum / static_cast<double>(down.codes.size());
}

}  // namespace

Associations find_associations(std::vector<LevelCodes> factors, Rows numbers, bool with_pairs) {
  const Int factor_count = std::ssize(factors);
  std::vector<Variable> variables;
  for (LevelCodes& codes : factors) variables.emplace_back(std::move(codes));
  Sorter sorter;
  for (Int column = 0; column < numbers.dim; ++column) {
    variables.emplace_back(quartile_bins(numbers, column, sorter));
  }
  const Int singles = std::ssize(variables);
  for (Int first = factor_count; with_pairs && first < singles; ++first) {
    for (Int second = first + 1; second < singles; ++second) {
      variables.emplace_back(same_side(variables[first].codes, variables[second].codes));
    }
  }
  Associations found;
  for (const Variable& variable : variables) {
    const Int levels =
        std::ranges::count_if(variable.shares, [](double share) { return share > 0; });
    found.levels.push_back(std::max<Int>(levels, 1));
  }
  for (Int factor = 0; factor < factor_count; ++factor) {
    check_interrupt();
    const CrossTabulator tabulator(variables[factor]);
    for (const Variable& other : variables) {
      found.chi_squares.push_back(
          chi_square(variables[factor], other, tabulator.table_with(other)));
    }
  }
  return found;
}

}  // namespace nnkl
