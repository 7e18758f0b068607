#include "loops/label_sums.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>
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

// Calls add_node(labels, node, sums) for the part's nodes, once for each group of labellings.
template <class AddNode>
void sum_over_nodes(const LabelledPart& part, Int width, double* sums, int threads,
                    const AddNode& add_node) {
  std::fill_n(sums, part.groups * kLabellingsInGroup * width, 0.0);
  parallel_for<std::vector<Lanes>>(part.groups, threads, [&](Int group, std::vector<Lanes>& tile) {
    const float* labels = part.labels + group * part.nodes * kLabellingsInGroup;
    for (Int begin = 0; begin < part.count; begin += kTile) {
      tile.assign(width, Lanes{});
      for (Int node = begin; node < std::min(begin + kTile, part.count); ++node) {
        add_node(labels, node, tile.data());
      }
      for (Int lane = 0; lane < kLabellingsInGroup; ++lane) {
        double* out = sums + (group * kLabellingsInGroup + lane) * width;
        for (Int at = 0; at < width; ++at) out[at] += tile[at][lane];
      }
    }
  });
}

}  // namespace

void edge_sums(const LabelledPart& part, const Int* neighbours, Int k, std::span<const Int> sizes,
               double* sums, int threads) {
  const auto add_node = [&](const float* labels, Int node, Lanes* out) {
    const Lanes label = labels_at(labels, part.first + node);
    // Adding up the running total counts the nearest neighbour most often, and the last one once.
    Lanes running{};
    Lanes weighted{};
    Int order = 0;
    for (const Int size : sizes) {
      for (; order < size; ++order) {
        const Int neighbour = neighbours[node * k + order];
        if (neighbour != kNoRow) running += labels_at(labels, neighbour);
        weighted += running;
      }
      *out++ += label * weighted;
    }
  };
  sum_over_nodes(part, std::ssize(sizes), sums, threads, add_node);
}

void feature_sums(const LabelledPart& part, const float* features, Int width, Int band,
                  double* sums, int threads) {
  const auto add_node = [=](const float* labels, Int node, Lanes* out) {
    const Lanes label = labels_at(labels, part.first + node);
    const float* row = features + node * width;
    Lanes* products = out + width;
    for (Int i = 0; i < width; ++i) {
      const Lanes term = label * row[i];
      out[i] += term;
      const Int end = std::min(i + band, width);
      for (Int j = i; j < end; ++j) *products++ += term * row[j];
    }
  };
  sum_over_nodes(part, feature_sum_count(width, band), sums, threads, add_node);
}

// With cells T, row totals R, column totals C and grand total S, the statistic is
// sum(T^2 / (p q)) - sum(R^2 / p) - sum(C^2 / q) + S^2. One row of cells is held at a time.
void pearson_sums(const Category& x, const Category& z, const Int* partners, const float* weights,
                  Int count, double* sums, int threads) {
  const Int nodes = std::ssize(x.codes);
  std::vector<Int> starts(x.shares.size() + 1, 0);
  for (const Int code : x.codes) ++starts[code + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Int> by_level(nodes);
  std::vector<Int> next = starts;
  for (Int node = 0; node < nodes; ++node) by_level[next[x.codes[node]]++] = node;
  std::vector<double> inverse_shares;
  for (const double share : z.shares) inverse_shares.push_back(1 / share);

  parallel_for(count, threads, [&](Int table) {
    const Int* partner_of = partners + table * nodes;
    const float* weight_of = weights + table * nodes;
    std::vector<double> cells(z.shares.size(), 0.0);
    std::vector<double> column_totals(z.shares.size(), 0.0);
    double statistic = 0;
    double total = 0;
    for (Int level = 0; level < std::ssize(x.shares); ++level) {
      const std::span members(by_level.data() + starts[level], by_level.data() + starts[level + 1]);
      double row_total = 0;
      for (const Int node : members) {
        cells[z.codes[partner_of[node]]] += weight_of[node];
        row_total += weight_of[node];
      }
      double squares = 0;
      for (const Int node : members) {
        const Int column = z.codes[partner_of[node]];
        const double cell = std::exchange(cells[column], 0.0);
        squares += cell * cell * inverse_shares[column];
        column_totals[column] += cell;
      }
      statistic += (squares - row_total * row_total) / x.shares[level];
      total += row_total;
    }
    for (std::size_t column = 0; column < cells.size(); ++column) {
      statistic -= column_totals[column] * column_totals[column] * inverse_shares[column];
    }
    sums[table] = statistic + total * total;
  });
}

}  // namespace nnkl
