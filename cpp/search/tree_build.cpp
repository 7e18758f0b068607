#include <algorithm>
#include <bit>
#include <numeric>
#include <stdexcept>

#include "parallel.hpp"
#include "search/tree.hpp"

namespace nnkl {
namespace {

// Ranges up to this size are sorted to the end by one thread, in its cache.
constexpr Int kCachedRows = 1 << 15;

struct RowRange {
  Int first;
  Int count;
};

struct Keyed {
  double key;
  Int position;
};

// std::nth_element, but with a partition that has no branch to mispredict.
void select_smallest(Keyed* first, Keyed* nth, Keyed* last) {
  for (int round = 0; round < 32 && last - first > 8; ++round) {
    const Int count = last - first;
    const double a = first[count / 4].key, b = first[count / 2].key, c = first[count * 3 / 4].key;
    const double pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    Keyed* split = first;
    for (Keyed* item = first; item < last; ++item) {
      const bool is_below = item->key < pivot;
      std::swap(*item, *split);
      split += is_below;
    }
    if (split == nth) return;
    if (split == first) break;  // many equal keys
    (nth < split ? last : first) = split;
  }
  std::nth_element(first, nth, last, [](Keyed l, Keyed r) { return l.key < r.key; });
}

// Splits ranges of rows in two, in place, along their widest column.
class Splitter {
 public:
  Splitter(double* rows, Int* order, Int dim, Int leaf_size, std::vector<double> weights)
      : rows_(rows),
        order_(order),
        dim_(dim),
        leaf_size_(leaf_size),
        weights_(std::move(weights)) {}

  std::pair<RowRange, RowRange> split(RowRange range, std::vector<Keyed>& keys) const {
    const Int column = widest_column(range), left = left_count(range.count);
    keys.resize(range.count);
    for (Int i = 0; i < range.count; ++i) keys[i] = {row(range.first + i)[column], i};
    select_smallest(keys.data(), &keys[left], keys.data() + range.count);
    // As many rows are on the wrong side of the cut in one half as in the other: swap them.
    Int to_left = 0, to_right = left;
    for (Int i = 0; i < left; ++i) {
      keys[to_left] = keys[i];
      to_left += keys[i].position >= left;
    }
    for (Int i = left; i < range.count; ++i) {
      keys[to_right] = keys[i];
      to_right += keys[i].position < left;
    }
    for (Int i = 0; i < to_left; ++i) {
      const Int a = range.first + keys[i].position, b = range.first + keys[left + i].position;
      std::swap_ranges(row(a), row(a) + dim_, row(b));
      std::swap(order_[a], order_[b]);
    }
    return {{range.first, left}, {range.first + left, range.count - left}};
  }

  void split_to_leaves(RowRange range, std::vector<Keyed>& keys) const {
    if (range.count <= leaf_size_) return;
    const auto [left, right] = split(range, keys);
    split_to_leaves(left, keys);
    split_to_leaves(right, keys);
  }

 private:
  double* row(Int position) const { return rows_ + position * dim_; }

  // The cut falls between two children of one node, which keeps the tree complete.
  Int left_count(Int count) const {
    Int child = leaf_size_;
    while (child * kFanOut < count) child *= kFanOut;
    return std::max<Int>(1, (count + child) / (2 * child)) * child;
  }

  // By mean absolute deviation, which one outlier sways less than it does the range.
  Int widest_column(RowRange range) const {
    const Int size = std::min<Int>(range.count, 64), stride = range.count / size;
    double mean[kTreeMaxDim] = {}, width[kTreeMaxDim] = {};
    for (Int i = 0; i < size; ++i) {
      for (Int j = 0; j < dim_; ++j) mean[j] += row(range.first + i * stride)[j];
    }
    for (Int j = 0; j < dim_; ++j) mean[j] /= static_cast<double>(size);
    for (Int i = 0; i < size; ++i) {
      for (Int j = 0; j < dim_; ++j)
        width[j] += std::abs(row(range.first + i * stride)[j] - mean[j]);
    }
    for (Int j = 0; j < dim_; ++j) width[j] *= weights_[j];
    return std::max_element(width, width + dim_) - width;
  }

  double* rows_;
  Int* order_;
  Int dim_;
  Int leaf_size_;
  std::vector<double> weights_;
};

}  // namespace

Tree::Tree(Rows rows, const IndexOptions& options)
    : Index(rows, options), leaf_size_(rows.dim <= 4 ? 32 : 64) {
  if (rows.dim > kTreeMaxDim) throw std::invalid_argument("too many columns for the tree");
  tree_kernels_ = kernels_.tree(static_cast<int>(rows.dim), euclidean_);
  sort_rows(options);
  store_levels(rows.count > kCachedRows ? options.threads : 1);
}

void Tree::sort_rows(const IndexOptions& options) {
  sorted_.assign(rows_.data, rows_[rows_.count]);
  order_.resize(rows_.count);
  std::iota(order_.begin(), order_.end(), Int{0});
  // Local metrics are built from precision matrices, so they see columns in standard units.
  std::vector<double> weights(rows_.dim, 1.0);
  for (Int j = 0; j < rows_.dim && !euclidean_; ++j) {
    weights[j] = bulk_.spread[j] > 0 ? 1 / bulk_.spread[j] : bulk_.scale;
  }
  const Splitter splitter(sorted_.data(), order_.data(), rows_.dim, leaf_size_, weights);

  // Each round takes a bounded number of ranges, so that the checkpoints are never far apart.
  const Int round_size = 8 * std::max(options.threads, 1);
  for (std::vector<RowRange> pending{{0, rows_.count}}; !pending.empty();) {
    const Int taken = std::min<Int>(std::ssize(pending), round_size);
    const std::vector<RowRange> ranges(pending.end() - taken, pending.end());
    std::vector<RowRange> halves(2 * taken, RowRange{0, 0});
    parallel_for<std::vector<Keyed>>(taken, options.threads, [&](Int i, std::vector<Keyed>& keys) {
      if (ranges[i].count <= kCachedRows) return splitter.split_to_leaves(ranges[i], keys);
      std::tie(halves[2 * i], halves[2 * i + 1]) = splitter.split(ranges[i], keys);
    });
    pending.resize(pending.size() - taken);
    std::ranges::copy_if(halves, std::back_inserter(pending), &RowRange::count);
    if (options.checkpoint && !pending.empty()) options.checkpoint();
  }
}

void Tree::store_levels(int threads) {
  const Int dim = rows_.dim;
  const Rows sorted{sorted_.data(), rows_.count, dim};
  leaves_.resize(round_up(sorted.count, leaf_size_) * dim);
  // A box is covered by its two extreme corners, so every level is built from "rows" of the last.
  std::vector<double> corners;
  Rows below = sorted;
  for (Int child_rows = leaf_size_, per_child = leaf_size_;; child_rows *= kFanOut) {
    const Int children = ceil_div(sorted.count, child_rows), nodes = ceil_div(children, kFanOut);
    Level& level = levels_.emplace_back(Level{children, std::vector<double>(nodes * dim),
                                              AlignedFloats(nodes * 2 * dim * kFanOut)});
    std::vector<double> child_corners(children * 2 * dim);
    parallel_for(nodes, threads, [&](Int node) {
      const Int first_row = node * kFanOut * child_rows;
      const Int node_rows = std::min(kFanOut * child_rows, sorted.count - first_row);
      const double* origin = sorted[first_row + node_rows / 2];
      std::copy_n(origin, dim, &level.origins[node * dim]);
      for (Int child = node * kFanOut; child < std::min((node + 1) * kFanOut, children); ++child) {
        const Int first = child * per_child, count = std::min(per_child, below.count - first);
        for (Int j = 0; j < dim; ++j) {
          const auto relative = [&](double value) { return (value - origin[j]) * bulk_.scale; };
          double low = below[first][j], high = low;
          for (Int i = 0; i < count; ++i) {
            const double value = below[first + i][j];
            low = std::min(low, value);
            high = std::max(high, value);
            if (child_rows == leaf_size_) {
              leaves_[(child * dim + j) * leaf_size_ + i] = to_coordinate(relative(value));
            }
          }
          child_corners[2 * child * dim + j] = low;
          child_corners[(2 * child + 1) * dim + j] = high;
          // Rounded outwards, so that the stored box holds the true one.
          float* box = &level.boxes[(node * 2 * dim + j) * kFanOut + child % kFanOut];
          low = relative(low);
          high = relative(high);
          box[0] = to_coordinate(low - 2 * kRoundoff * std::abs(low));
          box[dim * kFanOut] = to_coordinate(high + 2 * kRoundoff * std::abs(high));
        }
      }
    });
    if (nodes == 1) return;
    corners = std::move(child_corners);
    below = {corners.data(), 2 * children, dim};
    per_child = 2 * kFanOut;
  }
}

}  // namespace nnkl
