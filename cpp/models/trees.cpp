#include "models/trees.hpp"

#include <algorithm>

#include "parallel.hpp"

namespace nnkl {
namespace {

constexpr double kRidge = 4;  // in units of the Hessian: keeps a few rows from making a large step
constexpr Int kTileRows = 256;

struct GradientSums {
  double gradient = 0, hessian = 0;

  void operator+=(GradientSums other) { gradient += other.gradient, hessian += other.hessian; }
  GradientSums operator-(GradientSums other) const {
    return {gradient - other.gradient, hessian - other.hessian};
  }
  double step() const { return gradient / (hessian + kRidge); }
  double chi_square() const { return gradient * step(); }
};

struct Range {
  Int first, last;
  Int size() const { return last - first; }
};

struct Branch {
  Range training, held_out;
  GradientSums sums;
  Int histogram = 0;
  Int child = 0;  // 0 for a leaf
  // The best split: bins up to `bin` go to the first child, which gets the sums `low`.
  Int column = 0, bin = 0;
  double gain = 0;
  GradientSums low{};
};

}  // namespace

class Boosting::Grower {
 public:
  void add_tree(const Boosting& owner, Fold& fold) {
    owner_ = &owner, dim_ = owner.rows_.scores.dim, levels_ = owner.options_.bins;
    // Starting from the rows' own order keeps every leaf's rows ascending, which suits the cache.
    training_ = fold.training, held_out_ = fold.held_out;
    terms_.resize(fold.logits.size());
    histograms_.resize(owner.options_.leaves * dim_ * levels_);
    GradientSums total;
    for (const Int row : training_) {
      const double error = residual(fold.logits[row], owner.rows_.labels[row]);
      const double weight = owner.rows_.weights[row], size = std::abs(error);
      total += terms_[row] = {weight * error, weight * size * (1 - size)};
    }
    branches_.assign(1, {{0, std::ssize(training_)}, {0, std::ssize(held_out_)}, total});
    fill_histogram(branches_[0]);
    find_split(branches_[0]);
    for (Int leaves = 1; leaves < owner.options_.leaves; ++leaves) {
      const auto open_gain = [](const Branch& branch) { return branch.child ? 0 : branch.gain; };
      const auto best = std::ranges::max_element(branches_, {}, open_gain);
      if (!(open_gain(*best) > 1e-3)) break;
      split(best - branches_.begin(), leaves);
    }
    prune(0);
    const Int root = std::ssize(fold.nodes);
    fold.nodes.emplace_back();
    store(0, root, fold);
    fold.nodes[root].size = static_cast<float>(std::ssize(fold.nodes) - root);
  }

 private:
  GradientSums* histogram(const Branch& branch) {
    return &histograms_[branch.histogram * dim_ * levels_];
  }

  void fill_histogram(const Branch& branch) {
    const Int dim = dim_, levels = levels_;
    GradientSums* cells = histogram(branch);
    std::fill_n(cells, dim * levels, GradientSums{});
    for (Int at = branch.training.first; at < branch.training.last; ++at) {
      const GradientSums term = terms_[training_[at]];
      const std::uint8_t* bins = &owner_->bins_[training_[at] * dim];
#pragma GCC unroll 4
      for (Int column = 0; column < dim; ++column) cells[column * levels + bins[column]] += term;
    }
  }

  void find_split(Branch& branch) {
    const GradientSums total = branch.sums;
    double best = total.chi_square();
    for (Int column = 0; column < dim_; ++column) {
      const GradientSums* cells = histogram(branch) + column * levels_;
      GradientSums low;
      for (Int bin = 0; bin + 1 < levels_; ++bin) {
        low += cells[bin];
        const GradientSums high = total - low;
        const double below = low.hessian + kRidge, above = high.hessian + kRidge;
        const double top =
            low.gradient * low.gradient * above + high.gradient * high.gradient * below;
        // Splits that part the rows alike differ only by rounding, which must not choose.
        if (top > best * below * above) [[unlikely]] {
          best = top / (below * above) * (1 + 1e-9);
          branch.column = column, branch.bin = bin, branch.low = low;
        }
      }
    }
    branch.gain = best - total.chi_square();
  }

  // Stable, and without branches, which would be mispredicted half the time.
  Int partition(std::vector<Int>& rows, Range range, const Branch& by) {
    spare_.resize(std::max<Int>(std::ssize(spare_), range.size()));
    const std::uint8_t* bins = &owner_->bins_[by.column];
    const Int dim = dim_, last_low = by.bin;
    Int low = range.first, high = 0;
    for (Int at = range.first; at < range.last; ++at) {
      const Int row = rows[at], is_high = bins[row * dim] > last_low;
      rows[low] = spare_[high] = row;
      low += 1 - is_high, high += is_high;
    }
    std::copy_n(spare_.begin(), high, rows.begin() + low);
    return low;
  }

  void split(Int at, Int free_histogram) {
    const Branch parent = branches_[at];
    const Int training = partition(training_, parent.training, parent);
    const Int held_out = partition(held_out_, parent.held_out, parent);
    Branch low{{parent.training.first, training}, {parent.held_out.first, held_out}, parent.low};
    Branch high{{training, parent.training.last},
                {held_out, parent.held_out.last},
                parent.sums - parent.low};
    const bool low_is_smaller = low.training.size() < high.training.size();
    Branch &small = low_is_smaller ? low : high, &large = low_is_smaller ? high : low;
    small.histogram = free_histogram, large.histogram = parent.histogram;
    if (free_histogram + 1 < owner_->options_.leaves) {
      fill_histogram(small);
      GradientSums *rest = histogram(large), *part = histogram(small);
      for (Int cell = 0; cell < dim_ * levels_; ++cell) rest[cell] = rest[cell] - part[cell];
      find_split(low);
      find_split(high);
    }
    branches_[at].child = std::ssize(branches_);
    branches_.insert(branches_.end(), {low, high});
  }

  // Returns what the splits from a branch down gain beyond their cost.
  double prune(Int at) {
    Branch& branch = branches_[at];
    if (!branch.child) return 0;
    const double net =
        branch.gain - owner_->options_.split_cost + prune(branch.child) + prune(branch.child + 1);
    if (net <= 0) branch.child = 0;
    return std::max(net, 0.0);
  }

  void store(Int at, Int place, Fold& fold) {
    const Branch& branch = branches_[at];
    if (!branch.child) {
      const auto step = static_cast<float>(owner_->options_.rate * branch.sums.step());
      fold.nodes[place] = {-1, step, 0, 0};
      const auto [training, held_out] = std::pair(branch.training, branch.held_out);
      for (Int i = training.first; i < training.last; ++i) fold.logits[training_[i]] += step;
      for (Int i = held_out.first; i < held_out.last; ++i) fold.logits[held_out_[i]] += step;
      return;
    }
    const Int child = std::ssize(fold.nodes);
    fold.nodes[place] = {static_cast<float>(branch.column), owner_->edges_[branch.bin],
                         static_cast<float>(child - place), 0};
    fold.nodes.resize(child + 2);
    store(branch.child, child, fold);
    store(branch.child + 1, child + 1, fold);
  }

  const Boosting* owner_ = nullptr;
  Int dim_ = 0, levels_ = 0;
  std::vector<Int> training_, held_out_, spare_;
  std::vector<GradientSums> terms_, histograms_;
  std::vector<Branch> branches_;
};

Boosting::Boosting(const LabelledRows& rows, const TreeOptions& options)
    : rows_(rows), options_(options), folds_(rows.fold_count) {
  // Bins are even in s / sqrt(s^2 + 4): finer in the tails than quantiles are, and in the middle
  // than even steps of the score s.
  for (Int bin = 1; bin < options.bins; ++bin) {
    const double u = 0.88 * (2.0 * bin / options.bins - 1);
    edges_.push_back(static_cast<float>(2 * u / std::sqrt(1 - u * u)));
  }
  const Int count = rows.scores.count;
  bins_.resize(count * rows.scores.dim);
  for (Int cell = 0; cell < std::ssize(bins_); ++cell) {
    Int bin = 0;
    for (Int step = 128; step; step /= 2) {
      const Int next = std::min(bin + step, options.bins - 1);
      bin = rows.scores.data[cell] >= edges_[next - 1] ? next : bin;
    }
    bins_[cell] = static_cast<std::uint8_t>(bin);
  }
  for (Int fold = 0; fold < rows.fold_count; ++fold) {
    Fold& own = folds_[fold];
    own.logits.assign(rows.offsets, rows.offsets + count);
    for (Int row = 0; row < count; ++row) {
      (rows.folds[row] == fold ? own.held_out : own.training).push_back(row);
    }
  }
}

double Boosting::advance(Int trees, int threads) {
  parallel_for<Grower>(rows_.fold_count, threads, [&](Int at, Grower& grower) {
    Fold& fold = folds_[at];
    for (Int tree = 0; tree < trees; ++tree) {
      check_interrupt();
      grower.add_tree(*this, fold);
    }
    double loss = 0;
    for (const Int row : fold.held_out) {
      loss += rows_.weights[row] * log_loss(fold.logits[row], rows_.labels[row]);
    }
    fold.loss = loss;
  });
  double loss = 0;
  for (const Fold& fold : folds_) loss += fold.loss;
  return loss;
}

bool are_trees(std::span<const TreeNode> nodes, Int dim) {
  for (Int root = 0, end = 0; root < std::ssize(nodes); root = end) {
    if (!(nodes[root].size >= 1 && nodes[root].size <= double(std::ssize(nodes) - root))) {
      return false;
    }
    end = root + static_cast<Int>(nodes[root].size);
    for (Int at = root; at < end; ++at) {
      const auto [column, value, child, size] = nodes[at];
      if (!(column < 0 || (column < double(dim) && child >= 1 && child < double(end - at - 1)))) {
        return false;
      }
    }
  }
  return true;
}

void tree_logits(std::span<const TreeNode> nodes, Scores scores, int threads, double* logits) {
  // A tile's rows are parted at each node, as in training, so that no branch depends on a row.
  struct NodeRows {
    const TreeNode* node;
    Int first, last;
  };
  struct LogitWorkspace {
    std::vector<NodeRows> parts;
  };
  parallel_tiles<LogitWorkspace>(
      scores.count, kTileRows, threads, [&](Int first, Int size, auto& work) {
        Int rows[kTileRows], spare[kTileRows];
        for (Int at = 0; at < size; ++at) rows[at] = first + at, logits[first + at] = 0;
        for (Int root = 0; root < std::ssize(nodes); root += static_cast<Int>(nodes[root].size)) {
          for (work.parts.push_back({&nodes[root], 0, size}); !work.parts.empty();) {
            const NodeRows part = work.parts.back();
            const TreeNode node = *part.node;
            work.parts.pop_back();
            if (node.column < 0) {
              for (Int at = part.first; at < part.last; ++at) logits[rows[at]] += node.value;
              continue;
            }
            const float* column = scores.data + static_cast<Int>(node.column);
            Int low = part.first, high = 0;
            for (Int at = part.first; at < part.last; ++at) {
              const Int row = rows[at], is_high = column[row * scores.dim] >= node.value;
              rows[low] = spare[high] = row;
              low += 1 - is_high, high += is_high;
            }
            std::copy_n(spare, high, rows + low);
            const TreeNode* child = part.node + static_cast<Int>(node.child);
            if (low > part.first) work.parts.push_back({child, part.first, low});
            if (high) work.parts.push_back({child + 1, low, part.last});
          }
        }
      });
}

}  // namespace nnkl
