// Under a continuous law, gaps up to 32 t are 32 times as many as gaps up to t. Rounding noise
// instead leaves clusters of values with tiny gaps, and then hardly a gap until the real ones
// begin. So the gaps are counted by octave, and those below such an empty band are merged.
#include "preprocess/noise.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

namespace nnkl {
namespace {

// A gap in octave k is below 2^-k of the column's scale. The last octave takes all that are finer.
constexpr int kOctaves = 72;
constexpr int kBand = 5;  // octaves
// The coarsest noise, for many clusters and for few. Few close pairs may well be meant.
constexpr int kCoarsest = 12, kCoarsestOfFew = 16;
constexpr Int kManyClusters = 6;  // an empty band above so many has a chance of 32^-6
constexpr Int kClustersPerStray = 8;
constexpr Int kFewValues = 8;
constexpr Int kFrequent = 10;  // rows

// Whether the gap is a whole number of ten-thousandths, as between codes, or 9.99 and 10.
bool is_written(double lower, double upper) {
  const double gap = upper - lower, magnitude = std::max(std::abs(lower), std::abs(upper));
  if (gap < 0.5e-4 || magnitude > 0x1p53) return false;
  const double error = 4 * std::numeric_limits<double>::epsilon() * magnitude;
  return std::abs(gap - std::round(gap * 1e4) / 1e4) <= error;
}

// Distinct values are runs or, to save memory in a column without ties, its entries themselves.
Int count_of(Run run) { return run.count; }
Int count_of(Entry) { return 1; }

template <class Value>
class Gaps {
 public:
  explicit Gaps(std::span<const Value> runs) : runs_(runs), centre_(runs[runs.size() / 2].value) {
    // A constant has no spread but its noise, which only its magnitude shows to be small.
    const double magnitude = std::abs(centre_);
    const double least = std::ssize(runs) <= kFewValues ? std::min(magnitude, 8.0) : 0.0;
    const double spread = runs[3 * runs.size() / 4].value - runs[runs.size() / 4].value;
    floor_ = std::max({spread, least, 0x1p-32 * magnitude});
  }

  // What the gap above a value is measured against. It grows in the tails, as relative errors do.
  double scale(Int at) const { return std::max(floor_, std::abs(runs_[at].value - centre_)); }

  // Of the gap above a value, or 0 for the last value.
  int octave(Int at) const {
    if (at + 1 == std::ssize(runs_)) return 0;
    const double lower = runs_[at].value, upper = runs_[at + 1].value;
    // This is -ilogb(share) - 1, without a call for every value.
    const auto share = std::bit_cast<std::uint64_t>((upper - lower) / scale(at));
    const int octave = std::clamp(1022 - static_cast<int>(share >> 52), 0, kOctaves - 1);
    return octave >= kCoarsest && is_written(lower, upper) ? kCoarsest - 1 : octave;
  }

 private:
  std::span<const Value> runs_;
  double centre_, floor_;
};

// Calls visit(first, last) for each stretch of values that gaps of `octave` or finer join.
void for_clusters(const auto& gaps, Int count, int octave, const auto& visit) {
  for (Int first = 0, last = 0; last < count; ++last) {
    if (gaps.octave(last) >= octave) continue;
    visit(first, last);
    first = last + 1;
  }
}

// The coarsest octave that holds noise, or 0.
template <class Value>
int noise_octave(std::span<const Value> runs, const Gaps<Value>& gaps) {
  // How many there are in each octave or a finer one: gaps, values between two such gaps, and
  // exact repeats of the values beside one.
  std::array<Int, kOctaves> tight{}, inner{}, repeated{};
  int below = 0;
  for (Int at = 0; at < std::ssize(runs); ++at) {
    const int above = gaps.octave(at);
    ++tight[above];
    ++inner[std::min(below, above)];
    repeated[std::max(below, above)] += count_of(runs[at]) - 1;
    below = above;
  }
  for (auto* counts : {&tight, &inner, &repeated}) {
    std::partial_sum(counts->rbegin(), counts->rend(), counts->rbegin());
  }
  // Rounding leaves no gaps this fine. A law that spans many magnitudes does, such as of p-values.
  if (tight.back() > 1) return 0;
  for (int octave = kCoarsest; octave < kOctaves && tight[octave]; ++octave) {
    const Int clusters = tight[octave] - inner[octave];
    if (kClustersPerStray * (tight[octave - kBand] - tight[octave]) > clusters) continue;
    // Without exact repeats, a cluster of many values is a narrow peak of a continuous law.
    const bool repeats = 8 * repeated[octave] >= tight[octave];
    const bool is_many = clusters >= kManyClusters;
    const bool is_noise =
        is_many ? repeats || tight[octave] <= 4 * clusters : repeats && octave >= kCoarsestOfFew;
    if (!is_noise) continue;
    bool is_narrow = true;  // a fine grid has tiny gaps too, but they add up
    for_clusters(gaps, std::ssize(runs), octave, [&](Int first, Int last) {
      is_narrow &=
          runs[last].value - runs[first].value <= std::ldexp(gaps.scale(first), 2 - octave);
    });
    if (is_narrow) return octave;
  }
  return 0;
}

// Gives each cluster's entries its commonest value.
template <class Value>
bool merge_among(std::span<const Value> runs, std::span<Entry> sorted) {
  const Gaps<Value> gaps(runs);
  const int octave = noise_octave(runs, gaps);
  if (!octave) return false;
  auto entry = sorted.begin();
  for_clusters(gaps, std::ssize(runs), octave, [&](Int first, Int last) {
    const auto cluster = runs.subspan(first, last + 1 - first);
    const double commonest =
        std::ranges::max(cluster, {}, [](Value one) { return count_of(one); }).value;
    const double low = cluster.front().value, high = cluster.back().value;
    while (entry->value < low) ++entry;
    for (; entry != sorted.end() && entry->value <= high; ++entry) entry->value = commonest;
  });
  return true;
}

}  // namespace

bool match_singles(std::span<Entry> sorted, const std::function<bool(Int row)>& is_single) {
  const double largest = std::max(-sorted.front().value, sorted.back().value);
  if (largest > std::numeric_limits<float>::max()) return false;
  const auto rounded = [](const Entry& entry) { return static_cast<float>(entry.value); };
  Int singles = 0, doubles = 0, rounded_doubles = 0, revealed = 0;
  for (auto entry = sorted.begin(); entry != sorted.end();) {
    const float value = rounded(*entry);
    bool has_single = false, has_double = false, is_exact = false;
    for (double last = NAN; entry != sorted.end() && rounded(*entry) == value; ++entry) {
      if (is_single(entry->row)) {
        has_single = true;
        continue;
      }
      has_double = true;
      is_exact |= entry->value == value;
      doubles += entry->value != last;
      last = entry->value;
    }
    singles += has_single;
    rounded_doubles += has_double;
    revealed += has_single && has_double && !is_exact;
  }
  // Rounding must keep most values apart, and make many of them shared.
  if (5 * rounded_doubles <= 4 * doubles || 4 * revealed <= std::min(singles, doubles))
    return false;
  for (Entry& entry : sorted) entry.value = rounded(entry);
  return true;
}

bool merge_noise(std::span<Entry> sorted) {
  if (std::ranges::adjacent_find(sorted, {}, &Entry::value) == sorted.end()) {
    return merge_among<Entry>(sorted, sorted);
  }
  std::vector<Run> runs = runs_of(sorted);
  if (merge_among<Run>(runs, sorted)) return true;
  // The gaps of a continuous law may fill the band above the noise of a spike in its midst.
  const bool has_rare = std::erase_if(runs, [](Run run) { return run.count < kFrequent; });
  return has_rare && runs.size() > 1 && merge_among<Run>(runs, sorted);
}

}  // namespace nnkl
