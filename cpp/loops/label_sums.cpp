#include "loops/label_sums.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "parallel.hpp"

namespace nnkl {
namespace {

// One value for each labelling of a group, in two halves that are registers on every target.
struct Lanes {
  using Half = float __attribute__((vector_size(kLabellingsInGroup / 2 * sizeof(float))));
  Half low, high;

  void operator+=(const Lanes& other) { low += other.low, high += other.high; }
  Lanes operator*(const Lanes& other) const { return {low * other.low, high * other.high}; }
  Lanes operator*(float factor) const { return {low * factor, high * factor}; }
  float operator[](Int lane) const {
    return lane < kLabellingsInGroup / 2 ? low[lane] : high[lane - kLabellingsInGroup / 2];
  }
};

Lanes labels_at(const float* labels, Int node) {
  Lanes lanes;
  std::memcpy(&lanes, labels + node * kLabellingsInGroup, sizeof(Lanes));
  return lanes;
}

// Sums run in float32 over this many nodes, and in float64 from there.
constexpr Int kTile = 64;

void add_node(const GraphPart& part, Int node, const float* labels, Lanes* sums) {
  // Adding up the running total counts the nearest neighbour k times and the last one once.
  Lanes so_far{}, around{};
  for (Int order = 0; order < part.k; ++order) {
    const Int neighbour = part.neighbours[node * part.k + order];
    if (neighbour != kNoRow) so_far += labels_at(labels, neighbour);
    around += so_far;
  }
  const Lanes own = labels_at(labels, part.first + node);
  sums[0] += own * around;
  const float* features = part.features + node * part.feature_count;
  Lanes* product_sums = sums + 1 + part.feature_count;
  for (Int i = 0; i < part.feature_count; ++i) {
    const Lanes term = own * features[i];
    sums[1 + i] += term;
    const Int end = std::min(i + part.band, part.feature_count);
    for (Int j = i; j < end; ++j) *product_sums++ += term * features[j];
  }
}

}  // namespace

void label_sums(const GraphPart& part, const float* labels, Int groups, Int nodes, double* sums,
                int threads) {
  const Int width = part.sum_count();
  std::fill_n(sums, groups * kLabellingsInGroup * width, 0.0);
  parallel_for<std::vector<Lanes>>(groups, threads, [&](Int group, std::vector<Lanes>& tile_sums) {
    for (Int begin = 0; begin < part.count; begin += kTile) {
      tile_sums.assign(width, Lanes{});
      for (Int node = begin; node < std::min(begin + kTile, part.count); ++node) {
        add_node(part, node, labels + group * nodes * kLabellingsInGroup, tile_sums.data());
      }
      for (Int lane = 0; lane < kLabellingsInGroup; ++lane) {
        double* out = sums + (group * kLabellingsInGroup + lane) * width;
        for (Int at = 0; at < width; ++at) out[at] += tile_sums[at][lane];
      }
    }
  });
}

}  // namespace nnkl
