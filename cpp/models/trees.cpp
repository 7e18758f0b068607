// Rows are never moved. Each has a byte that names its leaf, and a split rewrites those bytes in
// one vectorised pass. Only the smaller child's rows are added into a histogram; the other's is the
// difference from the parent's.
#include "models/trees.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "fixed_dim.hpp"
#include "parallel.hpp"

namespace nnkl {
namespace {

constexpr float kRidge = 4;  // in units of the Hessian: keeps a few rows from making a large step
constexpr Int kTileRows = 256;
constexpr Int kWordRows = 64;

// A gradient and a Hessian as two integers in one word, so that one addition sums both. The sums
// are exact, so splits that part the rows alike have equal gains, and rounding never chooses.
struct GradientSums {
  std::uint64_t word = 0;

  static GradientSums of(std::int32_t gradient, std::int32_t hessian) {
    return {std::uint64_t{static_cast<std::uint32_t>(gradient)} << 32 |
            static_cast<std::uint32_t>(hessian)};
  }
  GradientSums operator+(GradientSums other) const { return {word + other.word}; }
  GradientSums operator-(GradientSums other) const { return {word - other.word}; }
  std::int32_t gradient() const { return static_cast<std::int32_t>(word >> 32); }
  std::int32_t hessian() const { return static_cast<std::int32_t>(word); }
};

struct Branch {
  GradientSums sums;
  Int histogram = 0;
  Int child = 0;      // 0 for a leaf
  Int best_cell = 0;  // of the histogram: the best split is after that bin of that column
  float gain = 0;
};

// A bit for each of kWordRows bytes that equals `value`.
std::uint64_t equal_bits(const std::uint8_t* bytes, std::uint8_t value) {
  static_assert(std::endian::native == std::endian::little);
  std::uint8_t flags[kWordRows];
  for (Int i = 0; i < kWordRows; ++i) flags[i] = bytes[i] == value;
  std::uint64_t bits = 0;
  for (Int first = 0; first < kWordRows; first += 8) {
    std::uint64_t eight;
    std::memcpy(&eight, flags + first, sizeof eight);
    bits |= (eight * 0x0102040810204080 >> 56) << first;  // the product's top byte gathers them
  }
  return bits;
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
    leaf_of_row_.assign(fold.is_training.size() * kWordRows, 0);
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
    for (Int row = 0; row < std::ssize(fold.logits); ++row)
      fold.logits[row] += steps_[leaf_of_row_[row]];
  }

 private:
  // For each column and bin, the sums over the rows up to that bin.
  GradientSums* histogram(const Branch& branch) {
    return &histograms_[branch.histogram * dim_ * levels_];
  }

  void find_gradients() {
    const LabelledRows rows = owner_->rows_;
    const float* logits = fold_->logits.data();
    const float scale = 1 / owner_->unit_;
    const auto rounded = [](float value) {
      return static_cast<std::int32_t>(value + std::copysign(0.5f, value));
    };
    terms_.resize(rows.scores.count);
    GradientSums* terms = terms_.data();
    for (Int row = 0; row < rows.scores.count; ++row) {
      const float error = residual(logits[row], rows.labels[row]);
      const float gradient = scale * rows.weights[row] * error;
      const float hessian = std::abs(gradient) * (1 - std::abs(error));
      terms[row].word = GradientSums::of(rounded(gradient), rounded(hessian)).word;
    }
  }

  void fill_histogram(Int leaf) {
    const Int dim = dim_;
    const Int levels = levels_;
    const std::uint8_t* bins_by_row = owner_->bins_by_row_.data();
    GradientSums* __restrict cells = histogram(branches_[leaf]);
    std::fill_n(cells, dim * levels, GradientSums{});
    with_fixed_dim(dim, [&](auto columns) {
      for (Int word = 0; word < std::ssize(fold_->is_training); ++word) {
        std::uint64_t bits =
            equal_bits(&leaf_of_row_[word * kWordRows], leaf) & fold_->is_training[word];
        for (; bits; bits &= bits - 1) {
          const Int row = word * kWordRows + std::countr_zero(bits);
          const std::uint64_t term = terms_[row].word;
          const std::uint8_t* bins = bins_by_row + row * columns;
          for (Int column = 0; column < columns; ++column)
            cells[column * levels + bins[column]].word += term;
        }
      }
    });
    for (Int first = 0; first < dim * levels; first += levels) {
      std::partial_sum(cells + first, cells + first + levels, cells + first);
    }
  }

  void find_split(Branch& branch) {
    const GradientSums* cells = histogram(branch);
    const GradientSums total = branch.sums;
    const float ridge = ridge_;
    const Int count = dim_ * levels_;
    float* scores = scores_.data();
    for (Int cell = 0; cell < count; ++cell) {
      const std::int32_t gradient = cells[cell].gradient();
      const std::int32_t hessian = cells[cell].hessian();
      const float low = gradient;
      const float high = total.gradient() - gradient;
      const float below = hessian + ridge;
      const float above = (total.hessian() - hessian) + ridge;
      scores[cell] = (low * low * above + high * high * below) / (below * above);
    }
    float best = 0;
#pragma omp simd reduction(max : best)
    for (Int cell = 0; cell < count; ++cell) best = best > scores[cell] ? best : scores[cell];
    branch.best_cell = std::find(scores, scores + count - 1, best) - scores;
    branch.gain = (best - scores[count - 1]) * owner_->unit_;  // the last cell splits nothing off
  }

  void split(Int at, Int free_histogram) {
    const Branch parent = branches_[at];
    const Int low = std::ssize(branches_);
    const Int high = low + 1;
    branches_[at].child = low;
    const GradientSums low_sums = histogram(parent)[parent.best_cell];
    branches_.insert(branches_.end(), {{low_sums}, {parent.sums - low_sums}});
    send_rows(at, low, parent.best_cell);
    if (free_histogram + 1 == owner_->options_.leaves) return;  // the last split

    const bool low_is_smaller = low_sums.hessian() < branches_[high].sums.hessian();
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

  void send_rows(std::uint8_t parent, std::uint8_t low, Int cell) {
    const Int count = std::ssize(leaf_of_row_);
    const std::uint8_t* __restrict bins = &owner_->bins_by_column_[cell / levels_ * count];
    const auto last_low_bin = static_cast<std::uint8_t>(cell % levels_);
    std::uint8_t* __restrict leaves = leaf_of_row_.data();
    for (Int row = 0; row < count; ++row) {
      const std::uint8_t child = low + (bins[row] > last_low_bin);
      leaves[row] = leaves[row] == parent ? child : leaves[row];
    }
  }

  // What the splits from a branch down gain beyond their cost, if that is anything.
  double net_gain(Int at) const {
    const Branch& branch = branches_[at];
    if (!branch.child) return 0;
    const double below = net_gain(branch.child) + net_gain(branch.child + 1);
    return std::max(branch.gain - owner_->options_.split_cost + below, 0.0);
  }

  void give_step(Int at, float step) {
    steps_[at] = step;
    if (!branches_[at].child) return;
    give_step(branches_[at].child, step);
    give_step(branches_[at].child + 1, step);
  }

  // Writes a branch into the fold's nodes, pruned of the splits that do not pay.
  void store(Int at, Int place) {
    const Branch& branch = branches_[at];
    std::vector<TreeNode>& nodes = fold_->nodes;
    if (net_gain(at) == 0) {
      const double newton_step = branch.sums.gradient() / (branch.sums.hessian() + double{ridge_});
      const auto step = static_cast<float>(owner_->options_.rate * newton_step);
      nodes[place] = {-1, step, 0, 0};
      give_step(at, step);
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

  const Boosting* owner_ = nullptr;
  Fold* fold_ = nullptr;
  Int dim_ = 0, levels_ = 0;
  float ridge_ = 0;
  std::vector<std::uint8_t> leaf_of_row_;
  std::vector<GradientSums> terms_, histograms_;
  std::vector<float> scores_;
  std::vector<Branch> branches_;
  float steps_[2 * kMostLeaves];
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
