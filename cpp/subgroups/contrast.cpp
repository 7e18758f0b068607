#include "subgroups/contrast.hpp"

#include <algorithm>
#include <cmath>

namespace nnkl {
namespace {

// An event is novel if y has it at no more than this fraction of its rate in x.
constexpr double kNovelRate = 0.1;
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
  const double n = whole.x_total();
  const double m = whole.y_total();
  for (Int cut = 0; cut + 1 < classes; ++cut) {
    whole_ratio_[cut] = log_ratio(whole.x[cut], n, whole.y[cut], m);
    if (whole.y[cut] * n < kNovelRate * whole.x[cut] * m) novel_side_[cut] = 1;
    if ((m - whole.y[cut]) * n < kNovelRate * (n - whole.x[cut]) * m) novel_side_[cut] = -1;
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

double Contrast::event_score(const Tally& inside, Int cut, double floor) const {
  const double a = inside.x[cut];
  const double n = inside.x_total();
  const double rest_a = whole_.x[cut] - a;
  const double rest_n = whole_.x_total() - n;
  if (novel_side_[cut] != 0) {
    // Any set that holds the novel rows differs from y as much. x alone tells where they gather.
    const bool gathers = novel_side_[cut] * (a * rest_n - rest_a * n) > 0;
    return gathers ? log_ratio(a, n, rest_a, rest_n, floor) : 0;
  }
  const double within = log_ratio(a, n, inside.y[cut], inside.y_total(), floor);
  if (within <= floor) return 0;
  const double outside =
      log_ratio(rest_a, rest_n, whole_.y[cut] - inside.y[cut], whole_.y_total() - inside.y_total());
  // What a change of the whole table accounts for is no credit to the set.
  return within - std::max(whole_ratio_[cut] - outside, 0.0);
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
