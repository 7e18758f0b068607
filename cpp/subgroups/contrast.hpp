// How much a set of rows stands out in the change from a reference sample y to a new sample x.
//
// Rows fall into ordered classes, and each cut between classes makes an event. All scores are log
// likelihood ratios of 2 x 2 tables, as in Kulldorff's scan statistic (1997).
#pragma once

#include <array>

#include "rows.hpp"

namespace nnkl {

inline constexpr Int kMaxClasses = 8;

// The weight of some rows, by sample and class. Entry c sums the classes up to c.
struct Tally {
  std::array<double, kMaxClasses> x{}, y{};

  double x_total() const { return x.back(); }
  double y_total() const { return y.back(); }
  Tally& operator+=(const Tally& other);
  Tally operator-(const Tally& other) const;
};

class Contrast {
 public:
  // With one class the event is to lie in the set, so what is compared is the set's size.
  Contrast(const Tally& whole, Int classes);

  // The set's score. One that cannot exceed `floor` may be given as 0, which saves logarithms.
  double score(const Tally& inside, double floor) const;

  // A signed effect by which levels are sorted, so that the best set of them is among the first
  // or the last few (Neill 2012).
  double effect(const Tally& inside, Int cut) const;

  Int cuts() const { return classes_ > 1 ? classes_ - 1 : 1; }

 private:
  double size_score(const Tally& inside, double floor) const;
  double event_score(const Tally& inside, Int cut, double floor) const;

  Tally whole_;
  Int classes_;
  std::array<double, kMaxClasses> whole_ratio_{};
};

}  // namespace nnkl
