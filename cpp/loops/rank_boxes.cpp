#include "loops/rank_boxes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

#include "parallel.hpp"

namespace nnkl {
namespace {

using Level = std::int32_t;  // narrow, so that many are compared at once

constexpr Int kTabulated = 4096;  // digammas; most counts are small
constexpr Int kCellsBetweenInterrupts = 1024;

double digamma_by_series(double value) {
  double sum = 0;
  for (; value < 8; ++value) sum -= 1 / value;
  const double inverse_square = 1 / (value * value);
  const double tail = 1.0 / 12 - inverse_square * (1.0 / 120 - inverse_square / 252);
  return sum + std::log(value) - 0.5 / value - inverse_square * tail;
}

const auto kExpDigammas = [] {
  std::array<double, kTabulated> table{};
  for (Int count = 1; count < kTabulated; ++count) {
    table[count] = std::exp(digamma_by_series(static_cast<double>(count)));
  }
  return table;
}();

// Of a positive whole number. It is about count - 1/2.
double exp_digamma(double count) {
  return count < kTabulated ? kExpDigammas[static_cast<Int>(count)] : count - 0.5;
}

// Some observations, and their total weight.
struct Tally {
  double count = 0, mass = 0;

  Tally operator+(Tally other) const { return {count + other.count, mass + other.mass}; }
  Tally operator-(Tally other) const { return {count - other.count, mass - other.mass}; }
};

// The rows that have the same two values.
struct Cell {
  std::array<Level, 2> level;  // along x, and along z
  Tally tally;
};

// The levels from `low` up to, but without, `high`.
struct Span {
  Level low, high;
};

// The distinct values of one column, in order, and the cells at each.
class Axis {
 public:
  // A box's first step along this axis reaches `first_radius` ranks.
  Axis(const std::vector<Cell>& cells, int axis, const RankedColumn& column, double first_radius)
      : levels_(static_cast<Level>(column.levels)),
        is_category_(column.is_category),
        first_radius_(first_radius),
        below_(levels_ + 1),
        first_cell_(levels_ + 1),
        crossing_(cells.size()),
        tallies_(cells.size()) {
    for (const Cell& cell : cells) {
      const Level next = cell.level[axis] + 1;
      below_[next] = below_[next] + cell.tally;
      ++first_cell_[next];
      is_plain_ &= cell.tally.count == 1 && cell.tally.mass == 1;
    }
    std::partial_sum(below_.begin(), below_.end(), below_.begin());
    std::partial_sum(first_cell_.begin(), first_cell_.end(), first_cell_.begin());
    std::vector<Int> place = first_cell_;
    for (const Cell& cell : cells) {
      const Int at = place[cell.level[axis]]++;
      crossing_[at] = cell.level[1 - axis];
      tallies_[at] = cell.tally;
    }
  }

  Span everything() const { return {0, levels_}; }

  // All that lies at these levels, wherever it is on the other axis.
  Tally strip(Span span) const { return below_[span.high] - below_[span.low]; }

  // What lies at these levels, and within `across` on the other axis.
  Tally inside(Span span, Span across) const {
    const Int first = first_cell_[span.low], last = first_cell_[span.high];
    const auto is_inside = [&](Int at) {
      return (crossing_[at] >= across.low) & (crossing_[at] < across.high);
    };
    if (is_plain_) {  // the usual case, which vectorises
      Level count = 0;
      for (Int at = first; at < last; ++at) count += is_inside(at);
      return {static_cast<double>(count), static_cast<double>(count)};
    }
    Tally sum;
    for (Int at = first; at < last; ++at) {
      const double share = is_inside(at);
      sum = sum + Tally{share * tallies_[at].count, share * tallies_[at].mass};
    }
    return sum;
  }

  // The levels whose mid-rank is within the step's radius of this level's.
  Span reach(Level level, std::size_t step) {
    if (is_category_) return everything();
    while (reaches_.size() <= step) add_reaches();
    return reaches_[step][level];
  }

 private:
  double mid_rank(Level level) const { return (below_[level].count + below_[level + 1].count) / 2; }

  void add_reaches() {
    const double radius = std::ldexp(first_radius_, static_cast<int>(reaches_.size()));
    std::vector<Span>& spans = reaches_.emplace_back(levels_);
    Span span{0, 0};
    for (Level level = 0; level < levels_; ++level) {
      while (mid_rank(span.low) < mid_rank(level) - radius) ++span.low;
      while (span.high < levels_ && mid_rank(span.high) <= mid_rank(level) + radius) ++span.high;
      spans[level] = span;
    }
  }

  Level levels_;
  bool is_category_;
  bool is_plain_ = true;  // whether every cell is one observation of weight 1
  double first_radius_;
  std::vector<Tally> below_;     // [level]: all that lies at lower levels
  std::vector<Int> first_cell_;  // [level]: where its cells start in the next two
  std::vector<Level> crossing_;  // each cell's level on the other axis
  std::vector<Tally> tallies_;
  std::vector<std::vector<Span>> reaches_;  // [step][level]
};

// The distinct pairs of values, and the cell of each row.
std::vector<Cell> find_cells(const RankedPair& pair, std::vector<Int>& cell_of) {
  std::vector<Int> first(pair.x.levels + 1), by_x(pair.rows);
  for (Int row = 0; row < pair.rows; ++row) ++first[pair.x.ranks[row] + 1];
  std::partial_sum(first.begin(), first.end(), first.begin());
  for (Int row = 0; row < pair.rows; ++row) by_x[first[pair.x.ranks[row]]++] = row;

  std::vector<Cell> cells;
  std::vector<Int> latest_at_z(pair.z.levels, kNoRow);
  for (const Int row : by_x) {
    const auto x = static_cast<Level>(pair.x.ranks[row]);
    const auto z = static_cast<Level>(pair.z.ranks[row]);
    Int& cell = latest_at_z[z];
    if (cell == kNoRow || cells[cell].level[0] != x) {
      cell = std::ssize(cells);
      cells.push_back({{x, z}, {}});
    }
    const double mass = pair.masses ? pair.masses[row] : pair.counts[row];
    cells[cell].tally = cells[cell].tally + Tally{pair.counts[row], mass};
    cell_of[row] = cell;
  }
  return cells;
}

// A box around one observation, which all the tallies include.
struct Box {
  std::array<Span, 2> spans;
  std::array<Tally, 2> strips;
  Tally inside;
};

// exp(E digamma(rows in the strip)) at the moment when the `needed`-th of a step's `hits` enters,
// if the step's rows enter in a random order. The hit's place among them is negative
// hypergeometric. Two points with its arithmetic and geometric means stand in for it.
double strip_at_hit(double before, double added, double needed, double hits) {
  const double arithmetic = needed * (added + 1) / (hits + 1) - 0.5;
  const double geometric = exp_digamma(needed) * exp_digamma(added + 1) / exp_digamma(hits + 1);
  return std::sqrt(before * (before + 2 * arithmetic) + geometric * geometric);
}

// The mean weight of some observations, one of which is the box's own. Leaving that out biases a
// logarithm downwards, and keeping it upwards by as much, so the geometric mean of both is taken.
double mean_weight(Tally tally, double own_weight) {
  if (tally.count < 2) return own_weight;
  // The difference is lost in rounding where the own weight dwarfs the others.
  const double others = std::max(tally.mass - own_weight, 1e-9 * tally.mass);
  return std::sqrt(tally.mass / tally.count * others / (tally.count - 1));
}

class BoxCounter {
 public:
  BoxCounter(const RankedPair& pair, const std::vector<Cell>& cells)
      : axes_{Axis(cells, 0, pair.x, kFirstRadius),
              Axis(cells, 1, pair.z, kFirstRadius * std::numbers::sqrt2)},
        total_(axes_[0].strip(axes_[0].everything())),
        growing_axes_(pair.z.is_category ? 1 : 2),
        is_weighted_(pair.masses != nullptr) {}

  // Writes the cell's term for each order.
  void terms(const Cell& cell, std::span<const Int> orders, double* terms) {
    const auto [x, z] = cell.level;
    Box box{{Span{x, x + 1}, Span{z, z + 1}}, {}, cell.tally};
    for (const int axis : {0, 1}) box.strips[axis] = axes_[axis].strip(box.spans[axis]);
    // A box that took in all the rows within its reach would see no dependence.
    const double reachable = (growing_axes_ == 1 ? box.strips[1] : total_).count - 1;
    if (reachable == 0) {  // A level that occurs once is as likely anywhere.
      std::fill_n(terms, orders.size(), 0.0);
      return;
    }
    const double highest_order = std::ceil(reachable / 2);

    Box before = box;
    int axis = 0;
    std::size_t steps = 0;
    for (const Int order : orders) {
      const double k = std::min(static_cast<double>(order), highest_order);
      for (; box.inside.count - 1 < k; ++steps) {
        before = box;
        axis = static_cast<int>(steps % growing_axes_);
        grow(box, axis, axes_[axis].reach(cell.level[axis], steps / growing_axes_));
      }
      double ratio = steps ? ratio_at_hit(before, box, axis, k) : counted_ratio(box);
      if (is_weighted_) ratio *= ratio_of_weights(box, cell.tally.mass / cell.tally.count);
      *terms++ = std::log(ratio);
    }
  }

 private:
  static constexpr double kFirstRadius = 1.5;  // ranks; z's is larger, to keep boxes near square

  void grow(Box& box, int axis, Span wider) const {
    const Axis& along = axes_[axis];
    const Span old = box.spans[axis], across = box.spans[1 - axis];
    box.spans[axis] = wider;
    box.strips[axis] = along.strip(wider);
    if (box.strips[axis].count == total_.count) {
      box.inside = box.strips[1 - axis];
      return;
    }
    box.inside = box.inside + along.inside({wider.low, old.low}, across) +
                 along.inside({old.high, wider.high}, across);
  }

  double counted_ratio(const Box& box) const {
    return exp_digamma(box.inside.count) * exp_digamma(total_.count) /
           (exp_digamma(box.strips[0].count) * exp_digamma(box.strips[1].count));
  }

  // The k-th neighbour entered as the box grew along `axis`, from `before` to `after`.
  double ratio_at_hit(const Box& before, const Box& after, int axis, double k) const {
    const double strip = strip_at_hit(
        before.strips[axis].count - 1, after.strips[axis].count - before.strips[axis].count,
        k - (before.inside.count - 1), after.inside.count - before.inside.count);
    return exp_digamma(k) * exp_digamma(total_.count) /
           (strip * exp_digamma(after.strips[1 - axis].count));
  }

  double ratio_of_weights(const Box& box, double own_weight) const {
    return mean_weight(box.inside, own_weight) * mean_weight(total_, own_weight) /
           (mean_weight(box.strips[0], own_weight) * mean_weight(box.strips[1], own_weight));
  }

  std::array<Axis, 2> axes_;
  Tally total_;
  std::size_t growing_axes_;
  bool is_weighted_;
};

}  // namespace

void box_terms(const RankedPair& pair, std::span<const Int> orders, double* terms) {
  std::vector<Int> cell_of(pair.rows);
  const std::vector<Cell> cells = find_cells(pair, cell_of);
  BoxCounter counter(pair, cells);
  const Int n_orders = std::ssize(orders);
  std::vector<double> by_cell(cells.size() * n_orders);
  for (Int cell = 0; cell < std::ssize(cells); ++cell) {
    if (cell % kCellsBetweenInterrupts == 0) check_interrupt();
    counter.terms(cells[cell], orders, &by_cell[cell * n_orders]);
  }
  for (Int order = 0; order < n_orders; ++order) {
    for (Int row = 0; row < pair.rows; ++row) {
      terms[order * pair.rows + row] = by_cell[cell_of[row] * n_orders + order];
    }
  }
}

}  // namespace nnkl
