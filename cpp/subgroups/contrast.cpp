#include "subgroups/contrast.hpp"

#include <algorithm>
#include <cmath>

namespace nnkl {
namespace {

// About the evidence that a search finds in noise. Up to this, where the excess lies is noise too.
constexpr double kNoiseEvidence = 20;
// A set and its complement differ equally in size. This factor names the smaller of the two.
constexpr double kLargerHalf = 0.9;
// Differences of sums leave weights of about this size where there are no rows.
constexpr double kNoWeight = 1e-6;

// The log likelihood ratio of two rates against one: `a` of `n` rows, and `b` of `m`.
double log_ratio(double a, double n, double b, double m, double floor = 0) {
  const double total = n + m;
  const double hits = a + b;
  const double misses = total - hits;
  if (std::min({n, m, hits, misses}) < kNoWeight) return 0;
  // Pearson's statistic is an upper bound, since KL is at most chi-squared.
  const double gap = a * m - b * n;
  if (gap * gap * total <= floor * n * m * hits * misses) return 0;
  const auto term = [&](double observed, double margins) {
    return observed > 0 ? observed * std::log(observed * total / margins) : 0;
  };
  return term(a, n * hits) + term(b, m * hits) + term(n - a, n * misses) + term(m - b, m * misses);
}

// Of `rows` in x, `hits` have an event that `usual_hits` of `usual_rows` have in y.
struct Rates {
  double hits, rows, usual_hits, usual_rows;

  Rates complement() const { return {rows - hits, rows, usual_rows - usual_hits, usual_rows}; }
  double expected() const { return rows * (usual_hits + 0.5) / (usual_rows + 1); }
  double excess() const { return std::max(hits - expected(), 0.0); }
  double evidence(double floor = 0) const {
    return log_ratio(hits, rows, usual_hits, usual_rows, floor);
  }
};

Rates rates_up_to(const Tally& tally, Int cut) {
  return {tally.x[cut], tally.x_total(), tally.y[cut], tally.y_total()};
}

// How plainly the excess of hits lies inside rather than outside. Only this tells where an event
// gathers that y lacks, since every set that holds all of its rows differs from y alike.
double gathering(const Rates& inside, const Rates& outside) {
  const double excess = inside.excess();
  if (excess * outside.rows <= outside.excess() * inside.rows) return 0;
  // An excess is a difference of counts, and varies more than a count of its size would.
  const double variance = inside.hits + inside.expected() * inside.rows / (inside.usual_rows + 1);
  return log_ratio(excess, inside.rows, outside.excess(), outside.rows) * excess / variance;
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  for (Int c = 0; c < kMaxClasses; ++c) {
    x[c] += other.x[c];
    y[c] += other.y[c];
  }
  return *this;
}

Tally Tally::operator-(const Tally& other) const {
  Tally difference;
  for (Int c = 0; c < kMaxClasses; ++c) {
    difference.x[c] = x[c] - other.x[c];
    difference.y[c] = y[c] - other.y[c];
  }
  return difference;
}

Contrast::Contrast(const Tally& whole, Int classes) : whole_(whole), classes_(classes) {
  for (Int cut = 0; cut + 1 < classes; ++cut) {
    whole_ratio_[cut] = log_ratio(whole.x[cut], whole.x_total(), whole.y[cut], whole.y_total());
  }
}

double Contrast::score(const Tally& inside, double floor) const {
  if (classes_ == 1) return size_score(inside, floor);
  double best = 0;
  for (Int cut = 0; cut < cuts(); ++cut) {
    best = std::max(best, event_score(inside, cut, std::max(best, floor)));
  }
  return best;
}

double Contrast::size_score(const Tally& inside, double floor) const {
  const double n = whole_.x_total();
  const double m = whole_.y_total();
  const bool is_larger_half = inside.x_total() / n + inside.y_total() / m > 1;
  const double ratio = log_ratio(inside.x_total(), n, inside.y_total(), m, floor);
  return is_larger_half ? kLargerHalf * ratio : ratio;
}

// The mean of two scores: the change inside the set, and the gathering of the change there.
double Contrast::event_score(const Tally& inside, Int cut, double floor) const {
  Rates within = rates_up_to(inside, cut);
  Rates outside = rates_up_to(whole_, cut);
  outside = {outside.hits - within.hits, outside.rows - within.rows,
             outside.usual_hits - within.usual_hits, outside.usual_rows - within.usual_rows};
  // The gathering counts up to `most` below, which leaves this as the least evidence that may do.
  const double least = std::min(floor, std::sqrt(2 * kNoiseEvidence * floor) - kNoiseEvidence / 2);
  const double evidence = within.evidence(std::max(least, std::min(floor, kNoiseEvidence)));
  const double most = evidence * std::max(evidence / kNoiseEvidence, 1.0);
  if (evidence + most <= 2 * floor) return 0;

  if (within.hits * within.usual_rows < within.usual_hits * within.rows) {
    within = within.complement();
    outside = outside.complement();
  }
  // What a change of the whole table accounts for is no credit to the set.
  const double local = evidence - std::max(whole_ratio_[cut] - outside.evidence(), 0.0);
  return (local + std::min(gathering(within, outside), most)) / 2;
}

double Contrast::effect(const Tally& inside, Int cut) const {
  const double n = inside.x_total();
  const double m = inside.y_total();
  // Half a row in each cell keeps the effects of rare levels finite, and small.
  if (classes_ == 1) {
    const double half_row = 0.5 / std::min(whole_.x_total(), whole_.y_total());
    return (n / whole_.x_total() + half_row) / (m / whole_.y_total() + half_row);
  }
  const double rate = (inside.x[cut] + inside.y[cut] + 0.5) / (n + m + 1);
  const auto odds = [&](double hits, double rows) {
    return (hits + rate) / (rows - hits + 1 - rate);
  };
  return odds(inside.x[cut], n) / odds(inside.y[cut], m);
}

}  // namespace nnkl
