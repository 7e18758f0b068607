// A beam search for the rules whose rows changed most (Lavrac et al. 2004, subgroup discovery).
//
// Each rule in the beam costs one histogram of its rows, from which every column proposes its best
// further conditions. The leading rules are then polished: each condition is chosen again given
// the others, since a bound that was chosen first was chosen on diluted counts.
#pragma once

#include <vector>

#include "subgroups/codes.hpp"
#include "subgroups/conditions.hpp"

namespace nnkl {

// What is compared between the first `x_count` rows and the rest.
struct ScanOutcome {
  const std::int8_t* classes;  // of each row; negative for a row that is left out
  const double* weights;
  Int class_count;
  Int x_count;
};

struct BeamOptions {
  std::span<const Int> columns;  // that conditions may use
  const bool* is_ordered;        // for every column
  Int depth;
  Int width;
  Int results;
  Discounts discounts;
};

struct ScoredRule {
  std::vector<Condition> conditions;  // by column, and one at most on each
  double score = 0;
  double merit = 0;
  double cost = 0;  // exp(-cost) sums to less than 1 over all possible rules
  double discount = 1;
};

// The best rules, the highest merit first.
std::vector<ScoredRule> search_rules(const Codes& codes, const ScanOutcome& outcome,
                                     const BeamOptions& options, int threads);

}  // namespace nnkl
