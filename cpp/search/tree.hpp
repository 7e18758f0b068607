// A k-d tree with 16 children a node, so that one SIMD pass bounds the distance to all of them.
//
// Boxes and leaves are stored in float32, relative to a row of their parent node. A cluster far
// from the rest therefore keeps the precision that it needs for pruning.
#pragma once

#include "search/index.hpp"

namespace nnkl {

class Tree final : public Index {
 public:
  Tree(Rows rows, const IndexOptions& options);

  Strategy strategy() const override { return Strategy::tree; }
  Int row_at(Int position) const override { return order_[position]; }
  void search(std::span<Query> queries, SearchWorkspace& workspace) const override;

 private:
  // The tree is complete: item i of a level has the items 16 i to 16 i + 15 of the level below as
  // children, as far as they exist. The lowest level's children are the leaves.
  struct Level {
    Int children;                 // of all its nodes
    std::vector<double> origins;  // [node][column]
    AlignedFloats boxes;          // [node][low, high][column][child]
  };
  class Descent;

  void sort_rows(const IndexOptions& options);
  void store_levels(int threads);

  int leaf_size_;
  TreeKernels tree_kernels_;
  std::vector<Int> order_;      // the caller's row at each position
  std::vector<double> sorted_;  // the rows in that order
  AlignedFloats leaves_;        // [leaf][column][row]
  std::vector<Level> levels_;   // the root is last
};

}  // namespace nnkl
