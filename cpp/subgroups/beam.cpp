#include "subgroups/beam.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "parallel.hpp"

namespace nnkl {
namespace {

using Rules = std::vector<ScoredRule>;
constexpr Int kPolishedRules = 2;    // on different columns
constexpr int kPolishingSweeps = 3;  // a rule has nearly always settled after two

bool same_columns(const ScoredRule& one, const ScoredRule& other) {
  return std::ranges::equal(one.conditions, other.conditions, {}, &Condition::column,
                            &Condition::column);
}

bool same_rule(const ScoredRule& one, const ScoredRule& other) {
  return same_columns(one, other) && std::ranges::equal(one.conditions, other.conditions, {},
                                                        &Condition::codes, &Condition::codes);
}

// The rules of highest merit, of which no two are alike.
template <class Alike>
Rules leading(Rules rules, Int count, const Alike& alike) {
  std::ranges::stable_sort(rules, std::greater{}, &ScoredRule::merit);
  Rules kept;
  for (const ScoredRule& rule : rules) {
    if (std::ssize(kept) == count) break;
    const auto is_alike = [&](const ScoredRule& other) { return alike(rule, other); };
    if (std::ranges::none_of(kept, is_alike)) kept.push_back(rule);
  }
  return kept;
}

void accumulate_classes(Tally& tally) {
  std::partial_sum(tally.x.begin(), tally.x.end(), tally.x.begin());
  std::partial_sum(tally.y.begin(), tally.y.end(), tally.y.begin());
}

Tally tally_all(const Codes& codes, const ScanOutcome& outcome) {
  Tally whole;
  for (Int row = 0; row < codes.count; ++row) {
    if (outcome.classes[row] < 0) continue;
    (row < outcome.x_count ? whole.x : whole.y)[outcome.classes[row]] += outcome.weights[row];
  }
  accumulate_classes(whole);
  return whole;
}

class Beam {
 public:
  Beam(const Codes& codes, const ScanOutcome& outcome, const BeamOptions& options)
      : codes_(codes),
        outcome_(outcome),
        options_(options),
        contrast_(tally_all(codes, outcome), outcome.class_count) {}

  // The best rules that add one condition to `conditions`.
  Rules extensions(const std::vector<Condition>& conditions) const {
    // The prior halves with each condition. A rule of k conditions is reached in k! orders.
    const Int length = std::ssize(conditions) + 1;
    double cost = 0;
    double discount = 1;
    for (Int k = 1; k <= length; ++k) cost += std::log(2.0 * std::ssize(options_.columns) / k);
    for (const Condition& condition : conditions) {
      cost += condition.cost;
      discount *= condition.discount;
    }
    const Charge so_far{cost, discount};

    std::vector<Int> columns;
    for (const Int column : options_.columns) {
      if (std::ranges::count(conditions, column, &Condition::column) == 0)
        columns.push_back(column);
    }
    const auto tallies = histograms(conditions, columns);
    std::vector<ScoredCondition> proposals;
    for (Int at = 0; at < std::ssize(columns); ++at) {
      const Int size = codes_.sizes[columns[at]];
      // More missing values are a change in their column, not in the size of a subgroup.
      const Tally* missing = outcome_.class_count > 1 ? &tallies[at][size] : nullptr;
      const ColumnHistogram histogram{columns[at], options_.is_ordered[columns[at]],
                                      std::span(tallies[at]).first(size), missing};
      propose_conditions(histogram, contrast_, so_far, options_.discounts, proposals);
    }

    std::ranges::stable_sort(proposals, std::greater{}, &ScoredCondition::merit);
    proposals.resize(std::min<Int>(std::ssize(proposals), options_.width));
    Rules rules;
    for (const auto& [condition, score, merit] : proposals) {
      rules.push_back(
          {conditions, score, merit, cost + condition.cost, discount * condition.discount});
      rules.back().conditions.push_back(condition);
      std::ranges::sort(rules.back().conditions, {}, &Condition::column);
    }
    return rules;
  }

  ScoredRule polished(ScoredRule rule) const {
    bool has_improved = rule.conditions.size() > 1;
    for (int sweep = 0; has_improved && sweep < kPolishingSweeps; ++sweep) {
      has_improved = false;
      for (Int at = 0; at < std::ssize(rule.conditions); ++at) {
        std::vector<Condition> others = rule.conditions;
        others.erase(others.begin() + at);
        const Rules options = extensions(others);
        if (options.empty() || options[0].merit <= rule.merit || same_rule(options[0], rule)) {
          continue;
        }
        rule = options[0];
        has_improved = true;
      }
    }
    return rule;
  }

 private:
  // For each of `columns`, a tally of each code among the rows that meet the conditions.
  std::vector<std::vector<Tally>> histograms(const std::vector<Condition>& conditions,
                                             const std::vector<Int>& columns) const {
    std::vector<std::vector<Tally>> tallies;
    for (const Int column : columns)
      tallies.emplace_back(codes_.sizes[column] + Codes::kExtraCodes);
    for (Int row = 0; row < codes_.count; ++row) {
      const std::uint8_t* code = codes_[row];
      const Int row_class = outcome_.classes[row];
      bool is_inside = row_class >= 0;
      for (const Condition& condition : conditions) {
        is_inside &= condition.codes[code[condition.column]];
      }
      if (!is_inside) continue;
      const auto side = row < outcome_.x_count ? &Tally::x : &Tally::y;
      const double weight = outcome_.weights[row];
      for (Int at = 0; at < std::ssize(columns); ++at) {
        (tallies[at][code[columns[at]]].*side)[row_class] += weight;
      }
    }
    for (auto& column : tallies) std::ranges::for_each(column, accumulate_classes);
    return tallies;
  }

  const Codes& codes_;
  const ScanOutcome& outcome_;
  const BeamOptions& options_;
  Contrast contrast_;
};

}  // namespace

Rules search_rules(const Codes& codes, const ScanOutcome& outcome, const BeamOptions& options,
                   int threads) {
  const Beam search(codes, outcome, options);
  Rules beam(1), all;
  for (Int depth = 0; depth < options.depth; ++depth) {
    std::vector<Rules> extended(beam.size());
    parallel_for(std::ssize(beam), threads,
                 [&](Int at) { extended[at] = search.extensions(beam[at].conditions); });
    Rules longer;
    for (const Rules& rules : extended) longer.insert(longer.end(), rules.begin(), rules.end());
    beam = leading(std::move(longer), options.width, same_rule);
    all.insert(all.end(), beam.begin(), beam.end());
  }
  Rules best = leading(all, kPolishedRules, same_columns);
  parallel_for(std::ssize(best), threads, [&](Int at) { best[at] = search.polished(best[at]); });
  all.insert(all.end(), best.begin(), best.end());
  return leading(std::move(all), options.results, same_rule);
}

}  // namespace nnkl
