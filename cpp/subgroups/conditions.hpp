// The best conditions on one column, from its histogram.
#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "subgroups/contrast.hpp"

namespace nnkl {

// The rows whose code in `column` is among `codes`.
struct Condition {
  Int column;
  std::bitset<256> codes;
  double cost;      // minus the log of its prior probability
  double discount;  // less than 1, and the less the longer the condition is to read
};

// A rule's merit is its score, discounted for its length, less its cost. In a small table the cost
// keeps rules simple. In a large one every detail is significant, and the discount does.
struct Charge {
  double cost;
  double discount;
};

struct Discounts {
  double condition;  // for each condition
  double doubling;   // for each time that the levels in a set double
};

struct ScoredCondition {
  Condition condition;
  double score;
  double merit;
};

struct ColumnHistogram {
  Int column;
  bool is_ordered;
  std::span<const Tally> bins;  // of the rows that meet the rule so far
  const Tally* missing;         // null if no condition may select missing values
};

// Appends the best of each kind: each single level, a set of levels, a lower bound, an upper bound,
// a range, and "is missing". `so_far` is the charge of the rule that they would extend.
void propose_conditions(const ColumnHistogram& histogram, const Contrast& contrast, Charge so_far,
                        Discounts discounts, std::vector<ScoredCondition>& proposals);

}  // namespace nnkl
