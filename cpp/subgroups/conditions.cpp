#include "subgroups/conditions.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace nnkl {
namespace {

// Two-sided ranges are tried on a grid of this many steps, and then each end is moved bin by bin.
constexpr Int kRangeGrid = 12;

// The best of several conditions that are charged alike.
struct Best {
  double score = 0;
  Int first = 0, last = -1;
};

class Proposer {
 public:
  Proposer(const ColumnHistogram& histogram, const Contrast& contrast, Charge so_far,
           Discounts discounts, std::vector<ScoredCondition>& proposals)
      : histogram_(histogram),
        contrast_(contrast),
        so_far_(so_far),
        discounts_(discounts),
        proposals_(proposals),
        size_(std::ssize(histogram.bins)) {}

  // The prior gives a quarter each to lower bounds, upper bounds, ranges and "is missing".
  void ranges() {
    below_.assign(1, Tally{});
    for (const Tally& bin : histogram_.bins) below_.push_back(Tally(below_.back()) += bin);
    Best upper, lower, range;
    for (Int cut = 1; cut < size_; ++cut) {
      try_range(0, cut - 1, upper);
      try_range(cut, size_ - 1, lower);
    }
    const Int step = std::max<Int>(ceil_div(size_, kRangeGrid), 1);
    for (Int first = 1; first + 1 < size_; ++first) {
      try_range(first, first, range);
      if ((first - 1) % step != 0) continue;
      for (Int last = first + step; last + 1 < size_; last += step) try_range(first, last, range);
    }
    for (Int first = 1; first < range.last; ++first) try_range(first, range.last, range);
    for (Int last = range.first; range.score > 0 && last + 1 < size_; ++last) {
      try_range(range.first, last, range);
    }
    add_range(upper, 4.0 * (size_ - 1));
    add_range(lower, 4.0 * (size_ - 1));
    add_range(range, 2.0 * (size_ - 1) * (size_ - 2));
    if (histogram_.missing) add_range({contrast_.score(*histogram_.missing, 0), size_, size_}, 4);
  }

  // The prior gives sets of k levels 1 / (k (k + 1)) in all. Missing is one more level.
  void levels() {
    const Int count = size_ + (histogram_.missing != nullptr);
    std::vector<std::pair<double, Int>> sorted;
    for (Int code = 0; code < count; ++code) {
      if (level(code).x_total() + level(code).y_total() <= 0) continue;
      sorted.emplace_back(0, code);
      add_range({contrast_.score(level(code), 0), code, code}, 2.0 * count);
    }
    ScoredCondition best{{}, 0, -std::numeric_limits<double>::infinity()};
    for (Int cut = 0; cut < contrast_.cuts(); ++cut) {
      for (auto& [effect, code] : sorted) effect = contrast_.effect(level(code), cut);
      std::ranges::sort(sorted);
      try_leading_sets(sorted, count, best);
      std::ranges::reverse(sorted);
      try_leading_sets(sorted, count, best);
    }
    if (best.score > 0) proposals_.push_back(best);
  }

 private:
  const Tally& level(Int code) const {
    return code < size_ ? histogram_.bins[code] : *histogram_.missing;
  }

  double discount_of(const Condition& condition) const {
    return so_far_.discount * condition.discount;
  }

  double merit(const Condition& condition, double score) const {
    return score * discount_of(condition) - so_far_.cost - condition.cost;
  }

  void try_range(Int first, Int last, Best& best) const {
    const double score = contrast_.score(below_[last + 1] - below_[first], best.score);
    if (score > best.score) best = {score, first, last};
  }

  void add_range(const Best& best, double one_in) {
    if (best.score <= 0) return;
    Condition condition{histogram_.column, {}, std::log(one_in), discounts_.condition};
    for (Int code = best.first; code <= best.last; ++code) condition.codes.set(code);
    proposals_.push_back({condition, best.score, merit(condition, best.score)});
  }

  void try_leading_sets(std::span<const std::pair<double, Int>> sorted, Int count,
                        ScoredCondition& best) const {
    Condition set{histogram_.column, {}, 0, 1};
    Tally inside;
    double log_sets = 0;  // of k levels among `count`
    for (Int k = 1; k < std::ssize(sorted); ++k) {
      set.codes.set(sorted[k - 1].second);
      inside += level(sorted[k - 1].second);
      log_sets += std::log(static_cast<double>(count - k + 1) / k);
      if (k == 1) continue;
      set.cost = log_sets + std::log(k * (k + 1.0));
      set.discount = discounts_.condition * std::pow(discounts_.doubling, std::log2(k));
      const double floor = (best.merit + so_far_.cost + set.cost) / discount_of(set);
      const double score = contrast_.score(inside, std::max(floor, 0.0));
      if (score > 0 && score > floor) best = {set, score, merit(set, score)};
    }
  }

  const ColumnHistogram& histogram_;
  const Contrast& contrast_;
  Charge so_far_;
  Discounts discounts_;
  std::vector<ScoredCondition>& proposals_;
  Int size_;
  std::vector<Tally> below_;
};

}  // namespace

void propose_conditions(const ColumnHistogram& histogram, const Contrast& contrast, Charge so_far,
                        Discounts discounts, std::vector<ScoredCondition>& proposals) {
  Proposer proposer(histogram, contrast, so_far, discounts, proposals);
  if (histogram.is_ordered) {
    proposer.ranges();
  } else {
    proposer.levels();
  }
}

}  // namespace nnkl
