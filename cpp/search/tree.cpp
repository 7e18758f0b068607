#include "search/tree.hpp"

#include <algorithm>
#include <bit>

#include "fixed_dim.hpp"

namespace nnkl {
namespace {

// Slabs cost more than they prune unless the metric is this much longer than it is wide, squared
// and in standard units.
constexpr double kThinRatio = 8;

void describe_metric(const Metric& metric, auto dim, TreeProbe& probe) {
  const double rounding = kRoundoff * static_cast<double>(2 * dim + 12);
  double dual_axes[kTreeMaxDim][kTreeMaxDim];  // [column][axis]; A^-1 is their Gram matrix
  for (Int i = 0; i < dim; ++i) {
    const double inverse = 1 / metric.eigenvalue(i);
    for (Int j = 0; j < dim; ++j) dual_axes[j][i] = metric.axis(i)[j] * inverse;
  }
  const auto gram = [&](Int a, Int b) {
    double sum = 0;
    for (Int i = 0; i < dim; ++i) sum += dual_axes[a][i] * dual_axes[b][i];
    return sum;
  };
  double inverse_reach[kTreeMaxDim], thinness = 0;
  for (Int j = 0; j < dim; ++j) {
    const double squared_reach = gram(j, j);
    inverse_reach[j] = 1 / std::sqrt(squared_reach);
    probe.inverse_reach[j] = static_cast<float>(inverse_reach[j]);
    thinness += squared_reach * metric.row(j)[j] / static_cast<double>(dim);
  }
  for (Int i = 0, at = 0; i < dim; ++i) {
    probe.form[at] = static_cast<float>(metric.row(i)[i] - rounding * metric.rounding_weight(i));
    probe.dual_form[at++] = static_cast<float>(1 + 2 * rounding * static_cast<double>(dim));
    for (Int j = i + 1; j < dim; ++j) {
      probe.form[at] = static_cast<float>(2 * metric.row(i)[j]);
      probe.dual_form[at++] =
          static_cast<float>(2 * gram(i, j) * inverse_reach[i] * inverse_reach[j]);
    }
  }
  probe.axis_count = thinness > kThinRatio ? static_cast<int>(dim) : 0;
  for (Int i = 0; i < probe.axis_count; ++i) {
    for (Int j = 0; j < dim; ++j) {
      probe.axes[i][j] = static_cast<float>(metric.axis(i)[j]);
      probe.axis_sizes[i][j] = std::abs(probe.axes[i][j]);
    }
  }
}

std::uint64_t first_bits(Int count) { return count >= 64 ? ~0ULL : (1ULL << count) - 1; }

int nearest_lane(std::uint64_t lanes, const float* bounds) {
  // Non-negative floats are ordered as their bits are, and integer minima need no branches.
  std::uint64_t best = ~0ULL;
  for (; lanes; lanes &= lanes - 1) {
    const unsigned lane = std::countr_zero(lanes);
    best = std::min(best, std::uint64_t{std::bit_cast<std::uint32_t>(bounds[lane])} << 8 | lane);
  }
  return static_cast<int>(best & 0xff);
}

}  // namespace

// One query's walk through the tree.
class Tree::Descent {
 public:
  Descent(const Tree& tree, Query& query)
      : tree_(tree),
        query_(query),
        dim_(tree.rows_.dim),
        stretch_(tree.bulk_.scale * tree.bulk_.scale * (1 + 0x1p-9)) {
    if (!query.metric()) return;
    with_fixed_dim(dim_, [&](auto dim) { describe_metric(*query.metric(), dim, probe_); });
  }

  void visit_node(Int height, Int node) {
    const Level& level = tree_.levels_[height];
    float point[kTreeMaxDim];
    const double slack = locate(&level.origins[node * dim_], point);
    alignas(64) float bounds[kFanOut];
    const std::uint64_t lanes =
        tree_.tree_kernels_.box_bounds(probe_, point, &level.boxes[node * 2 * dim_ * kFanOut],
                                       threshold(slack), bounds) &
        first_bits(level.children - node * kFanOut);
    visit_lanes(lanes, bounds, slack, /*in_order=*/height > 0, [&](int lane) {
      if (height > 0) return visit_node(height - 1, node * kFanOut + lane);
      visit_leaf(node * kFanOut + lane, point, slack);
    });
  }

 private:
  // Rounding moves the query by up to a distance e, and (r + e)^2 <= (1 + t) r^2 + (1 + 1/t) e^2.
  // The first term is in `stretch_`, with t = 2^-10 and a margin; this returns the second.
  double locate(const double* origin, float* point) const {
    double length = 0;
    for (Int j = 0; j < dim_; ++j) {
      const double offset = (query_.point()[j] - origin[j]) * tree_.bulk_.scale;
      point[j] = to_coordinate(offset);
      length += std::abs(offset) * (query_.metric() ? query_.metric()->unit_length(j) : 1);
    }
    const double error = 3 * kRoundoff * length;
    return 0x1p11 * error * error + kUnderflowSlack;
  }

  float threshold(double slack) const { return to_threshold(query_.bound() * stretch_ + slack); }

  void visit_leaf(Int leaf, const float* point, double slack) {
    const int size = tree_.leaf_size_;
    alignas(64) float bounds[64];
    const std::uint64_t lanes =
        tree_.tree_kernels_.row_bounds(probe_, point, &tree_.leaves_[leaf * dim_ * size], size,
                                       threshold(slack), bounds) &
        first_bits(tree_.rows_.count - leaf * size);
    visit_lanes(lanes, bounds, slack, /*in_order=*/false, [&](int lane) {
      const Int position = leaf * size + lane;
      const Int row = tree_.order_[position];
      query_.offer(row, &tree_.sorted_[position * dim_], dim_, tree_.weights_.stretch(row));
    });
  }

  // Nearest first shrinks the bound soonest. Low in the tree, once there is a bound, finding that
  // order costs more than it saves.
  template <class Visit>
  void visit_lanes(std::uint64_t lanes, const float* bounds, double slack, bool in_order,
                   const Visit& visit) {
    while (lanes && (in_order || !query_.is_full())) {
      const int lane = nearest_lane(lanes, bounds);
      if (bounds[lane] > threshold(slack)) return;
      lanes &= ~(1ULL << lane);
      visit(lane);
    }
    for (float limit = threshold(slack); lanes; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      if (bounds[lane] > limit) continue;
      visit(lane);
      limit = threshold(slack);
    }
  }

  const Tree& tree_;
  Query& query_;
  const Int dim_;
  const double stretch_;
  TreeProbe probe_;
};

void Tree::search(std::span<Query> queries, SearchWorkspace&) const {
  for (Query& query : queries) Descent(*this, query).visit_node(std::ssize(levels_) - 1, 0);
}

}  // namespace nnkl
