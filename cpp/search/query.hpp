#pragma once

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "rows.hpp"
#include "search/metric.hpp"

namespace nnkl {

// Equal distances are ordered by row, so the order of the visits cannot change the answer.
struct Neighbour {
  double squared;
  Int row;

  bool operator<(const Neighbour& other) const {
    return squared < other.squared || (squared == other.squared && row < other.row);
  }
};

// One request for the k nearest rows. It collects them, and gives a search its pruning bound.
class Query {
 public:
  // `metric` is null for Euclidean. `nearest` has room for k and ends up sorted, nearest first.
  // The `reach` rows on each side of `leave_out` are ignored too: a Theiler window.
  Query(const double* point, const Metric* metric, Int leave_out, Int k, Neighbour* nearest,
        Int reach = 0)
      : point_(point),
        metric_(metric),
        leave_out_(leave_out),
        reach_(reach),
        k_(k),
        nearest_(nearest) {
    std::fill_n(nearest, k, kUnfilled);
  }

  const double* point() const { return point_; }
  const Metric* metric() const { return metric_; }
  Int leave_out() const { return leave_out_; }
  Int k() const { return k_; }

  // Rows at a larger squared distance cannot enter.
  double bound() const { return nearest_[k_ - 1].squared; }
  bool is_full() const { return nearest_[k_ - 1].row != kUnfilled.row; }

  // `stretch` is at least 1, so a bound on the plain distance also bounds the stretched one.
  void offer(Int row, const double* values, Int dim, double stretch) {
    if (std::abs(row - leave_out_) <= reach_) return;
    Neighbour candidate{stretch * squared_distance(values, point_, dim, metric_), row};
    if (candidate.squared != candidate.squared) candidate.squared = kUnfilled.squared;  // overflow
    Int place = k_ - 1;
    if (!(candidate < nearest_[place])) return;
    for (; place > 0 && candidate < nearest_[place - 1]; --place) {
      nearest_[place] = nearest_[place - 1];
    }
    nearest_[place] = candidate;
  }

 private:
  static constexpr Neighbour kUnfilled{std::numeric_limits<double>::infinity(),
                                       std::numeric_limits<Int>::max()};

  const double* point_;
  const Metric* metric_;
  Int leave_out_;
  Int reach_;
  Int k_;
  Neighbour* nearest_;
};

}  // namespace nnkl
