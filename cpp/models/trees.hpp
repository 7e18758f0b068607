// Gradient-boosted trees on histograms, for the logistic loss (Friedman, "Greedy function
// approximation", 2001).
//
// A tree grows best leaf first whatever the gain, and is then pruned from below. A split that shows
// nothing by itself thus survives if it opens the way to an interaction.
#pragma once

#include <span>

#include "models/learner.hpp"

namespace nnkl {

inline constexpr Int kMostLeaves = 128;

struct TreeOptions {
  Int leaves;         // from 1 to kMostLeaves
  Int bins;           // from 2 to 256
  double rate;        // the share of each Newton step that is taken
  double split_cost;  // the chi-square that a split must earn
};

// Trees lie one after another in a table of nodes, each with its root first.
struct TreeNode {
  float column;  // negative at a leaf, and then `value` is added to the logit
  float value;   // scores below it go to the first child
  float child;   // how many nodes further on the first child lies; the second follows it
  float size;    // at a root, the nodes of its tree
};

class Boosting {
 public:
  Boosting(const LabelledRows& rows, const TreeOptions& options);

  // Adds trees to every fold's model, and writes each row's logit by the model of its own fold.
  void advance(Int trees, int threads, double* out_of_fold);

  const std::vector<TreeNode>& nodes(Int fold) const { return folds_[fold].nodes; }

 private:
  struct Fold {
    std::vector<std::uint64_t> is_training;  // a bit a row
    std::vector<float> logits;
    std::vector<TreeNode> nodes;
  };
  class Grower;

  LabelledRows rows_;
  TreeOptions options_;
  std::vector<float> edges_;                  // the lowest score of each bin but the first
  std::vector<std::uint8_t> bins_by_row_;     // count x dim
  std::vector<std::uint8_t> bins_by_column_;  // dim x count, padded to whole words of rows
  float unit_;  // of the gradients and Hessians, which are summed as integers
  std::vector<Fold> folds_;
};

// Whether every walk through `nodes` stays inside them and ends at a leaf.
bool are_trees(std::span<const TreeNode> nodes, Int dim);

void tree_logits(std::span<const TreeNode> nodes, Scores scores, int threads, double* logits);

}  // namespace nnkl
