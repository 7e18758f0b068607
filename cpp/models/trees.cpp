// Rows are never moved. Each branch has a set of them, a bit a row, which a split parts in one
// vectorised pass. Only the smaller child's rows are added into a histogram; the other's is the
// difference from the parent's.
#include "models/trees.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "fixed_dim.hpp"
#include "models/dense.hpp"
#include "models/tree_kernel.hpp"
#include "parallel.hpp"
#include "simd/dispatch.hpp"

namespace nnkl {
namespace {

constexpr float kRidge = 4;  // in units of the Hessian: keeps a few rows from making a large step
constexpr Int kTileRows = 256;

// A gradient and a Hessian as two integers in one word, so that one addition sums both. The sums
// are exact, so splits that part the rows alike have equal gains, and rounding never chooses.
using GradientSums = std::uint64_t;

std::int32_t gradient_of(GradientSums sums) { return static_cast<std::int32_t>(sums >> 32); }
std::int32_t hessian_of(GradientSums sums) { return static_cast<std::int32_t>(sums); }

struct Branch {
  GradientSums sums = 0;
  Int histogram = 0;
  Int child = 0;      // 0 for a leaf
  Int best_cell = 0;  // of the histogram: the best split is after that bin of that column
  float gain = 0;
};

// Calls visit(row) for the rows in a word of a set.
void for_each_row(std::uint64_t bits, Int word, const auto& visit) {
  for (; bits; bits &= bits - 1) visit(word * kWordRows + std::countr_zero(bits));
}

}  // namespace

class Boosting::Grower {
 public:
  void add_tree(const Boosting& owner, Fold& fold) {
    owner_ = &owner;
    fold_ = &fold;
    dim_ = owner.rows_.scores.dim;
    levels_ = owner.options_.bins;
    ridge_ = kRidge / owner.unit_;
    histograms_.resize(owner.options_.leaves * dim_ * levels_);
    scores_.resize(dim_ * levels_);
    words_ = std::ssize(fold.is_training);
    row_sets_.resize(2 * owner.options_.leaves * words_);
    std::fill_n(rows_of(0), words_, ~std::uint64_t{0});
    rows_of(0)[words_ - 1] >>= words_ * kWordRows - owner.rows_.scores.count;
    find_gradients();
    branches_.assign(1, {});
    fill_histogram(0);
    branches_[0].sums = histogram(branches_[0])[levels_ - 1];
    find_split(branches_[0]);
    for (Int leaves = 1; leaves < owner.options_.leaves; ++leaves) {
      const auto open_gain = [](const Branch& branch) { return branch.child ? 0 : branch.gain; };
      const auto best = std::ranges::max_element(branches_, {}, open_gain);
      if (!(open_gain(*best) > 1e-3)) break;
      split(best - branches_.begin(), leaves);
    }
    const Int root = std::ssize(fold.nodes);
    fold.nodes.emplace_back();
    store(0, root);
    fold.nodes[root].size = static_cast<float>(std::ssize(fold.nodes) - root);
  }

 private:
  // For each column and bin, the sums over the rows up to that bin.
  GradientSums* histogram(const Branch& branch) {
    return &histograms_[branch.histogram * dim_ * levels_];
  }

  std::uint64_t* rows_of(Int branch) { return &row_sets_[branch * words_]; }

  void find_gradients() {
    const LabelledRows rows = owner_->rows_;
    const Int count = rows.scores.count;
    residuals_.resize(count), terms_.resize(count);
    dense().residuals(fold_->logits.data(), rows.labels, count, residuals_.data());
    kernels_.terms(residuals_.data(), rows.weights, 1 / owner_->unit_, count, terms_.data());
  }

  void fill_histogram(Int leaf) {
    // Copies, since the compiler must assume that a write to the cells changes any member.
    const Int dim = dim_, levels = levels_, words = words_;
    const std::uint8_t* bins_by_row = owner_->bins_by_row_.data();
    const std::uint64_t *rows = rows_of(leaf), *is_training = fold_->is_training.data();
    const GradientSums* terms = terms_.data();
    GradientSums* cells = histogram(branches_[leaf]);
    std::fill_n(cells, dim * levels, 0);
    with_fixed_dim(dim, [=](auto columns) {
      for (Int word = 0; word < words; ++word) {
        for_each_row(rows[word] & is_training[word], word, [=](Int row) {
          const GradientSums term = terms[row];
          const std::uint8_t* bins = bins_by_row + row * columns;
          const Int width = columns;
#pragma GCC unroll 12
          for (Int column = 0; column < width; ++column) {
            cells[column * levels + bins[column]] += term;
          }
        });
      }
    });
    for (Int first = 0; first < dim * levels; first += levels) {
      std::partial_sum(cells + first, cells + first + levels, cells + first);
    }
  }

  void find_split(Branch& branch) {
    branch.best_cell = kernels_.best_split(histogram(branch), std::ssize(scores_), branch.sums,
                                           ridge_, scores_.data());
    // The last cell splits nothing off.
    branch.gain = (scores_[branch.best_cell] - scores_.back()) * owner_->unit_;
  }

  void split(Int at, Int free_histogram) {
    const Branch parent = branches_[at];
    const Int low = std::ssize(branches_);
    const Int high = low + 1;
    branches_[at].child = low;
    const GradientSums low_sums = histogram(parent)[parent.best_cell];
    branches_.insert(branches_.end(), {{low_sums}, {parent.sums - low_sums}});
    const Int column = parent.best_cell / levels_;
    kernels_.part_rows(rows_of(at), &owner_->bins_by_column_[column * words_ * kWordRows],
                       static_cast<std::uint8_t>(parent.best_cell % levels_), words_, rows_of(low),
                       rows_of(high));
    if (free_histogram + 1 == owner_->options_.leaves) return;  // the last split

    const bool low_is_smaller = hessian_of(low_sums) < hessian_of(branches_[high].sums);
    const Int small = low_is_smaller ? low : high;
    const Int large = low_is_smaller ? high : low;
    branches_[small].histogram = free_histogram;
    branches_[large].histogram = parent.histogram;
    fill_histogram(small);
    GradientSums* rest = histogram(branches_[large]);
    std::transform(rest, rest + dim_ * levels_, histogram(branches_[small]), rest, std::minus{});
    find_split(branches_[low]);
    find_split(branches_[high]);
  }

  // What the splits from a branch down gain beyond their cost, if that is anything.
  double net_gain(Int at) const {
    const Branch& branch = branches_[at];
    if (!branch.child) return 0;
    const double below = net_gain(branch.child) + net_gain(branch.child + 1);
    return std::max(branch.gain - owner_->options_.split_cost + below, 0.0);
  }

  // Writes a branch into the fold's nodes, pruned of the splits that do not pay, and adds its
  // steps to the logits.
  void store(Int at, Int place) {
    const Branch& branch = branches_[at];
    std::vector<TreeNode>& nodes = fold_->nodes;
    if (net_gain(at) == 0) {
      const double newton_step =
          gradient_of(branch.sums) / (hessian_of(branch.sums) + double{ridge_});
      const auto step = static_cast<float>(owner_->options_.rate * newton_step);
      nodes[place] = {-1, step, 0, 0};
      for (Int word = 0; word < words_; ++word) {
        for_each_row(rows_of(at)[word], word, [&](Int row) { fold_->logits[row] += step; });
      }
      return;
    }
    const Int child = std::ssize(nodes);
    nodes[place] = {static_cast<float>(branch.best_cell / levels_),
                    owner_->edges_[branch.best_cell % levels_], static_cast<float>(child - place),
                    0};
    nodes.resize(child + 2);
    store(branch.child, child);
    store(branch.child + 1, child + 1);
  }

  const TreeGrowthKernels& kernels_ = *simd().tree_growth;
  const Boosting* owner_ = nullptr;
  Fold* fold_ = nullptr;
  Int dim_ = 0, levels_ = 0, words_ = 0;
  float ridge_ = 0;
  std::vector<std::uint64_t> row_sets_;  // of each branch
  std::vector<GradientSums> terms_, histograms_;
  std::vector<float> residuals_, scores_;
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
  const auto [scores, count, dim] = rows.scores;
  const Int words = ceil_div(count, kWordRows);
  bins_by_row_.resize(count * dim);
  bins_by_column_.resize(dim * words * kWordRows);
  for (Int row = 0; row < count; ++row) {
    for (Int column = 0; column < dim; ++column) {
      Int bin = 0;
      for (Int step = 128; step; step /= 2) {
        const Int next = std::min(bin + step, options.bins - 1);
        bin += (next - bin) & -Int{scores[row * dim + column] >= edges_[next - 1]};
      }
      bins_by_row_[row * dim + column] = static_cast<std::uint8_t>(bin);
      bins_by_column_[column * words * kWordRows + row] = static_cast<std::uint8_t>(bin);
    }
  }
  // No gradient exceeds its row's weight, so no sum can overflow 31 bits.
  unit_ = static_cast<float>(std::accumulate(rows.weights, rows.weights + count, 1.0) * 0x1p-30);
  for (Int at = 0; at < rows.fold_count; ++at) {
    Fold& fold = folds_[at];
    fold.logits.assign(rows.offsets, rows.offsets + count);
    fold.is_training.resize(words);
    for (Int row = 0; row < count; ++row) {
      fold.is_training[row / kWordRows] |= std::uint64_t{rows.folds[row] != at} << row % kWordRows;
    }
  }
}

void Boosting::advance(Int trees, int threads, double* out_of_fold) {
  parallel_for<Grower>(rows_.fold_count, threads, [&](Int at, Grower& grower) {
    Fold& fold = folds_[at];
    for (Int tree = 0; tree < trees; ++tree) {
      check_interrupt();
      grower.add_tree(*this, fold);
    }
    for (Int row = 0; row < rows_.scores.count; ++row) {
      if (rows_.folds[row] == at) out_of_fold[row] = fold.logits[row];
    }
  });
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
