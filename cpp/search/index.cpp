#include "search/index.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "search/scan.hpp"
#include "search/tree.hpp"

namespace nnkl {
namespace {

// A tree prunes little until it has split every column. The constants are break-even points
// measured on Gaussian rows, the tree's worst case.
bool tree_is_faster(Rows rows, bool euclidean) {
  if (rows.dim > kTreeMaxDim) return false;
  // The Euclidean scan has D terms a row and not D^2 / 2, so it stays ahead longer as D grows.
  const double factor = euclidean ? 400 * std::pow(1.6, std::max<Int>(0, rows.dim - 10)) : 200;
  return rows.count > factor * std::pow(1.5, rows.dim);
}

}  // namespace

std::unique_ptr<Index> make_index(Rows rows, const IndexOptions& options) {
  if (rows.count < 1 || rows.dim < 1)
    throw std::invalid_argument("an index needs rows and columns");
  if (options.strategy == Strategy::tree ||
      (options.strategy == Strategy::automatic && tree_is_faster(rows, options.euclidean))) {
    return std::make_unique<Tree>(rows, options);
  }
  return std::make_unique<Scan>(rows, options);
}

Int tile_size(const Index& index) {
  const Int dim = index.rows().dim;
  return index.is_euclidean() ? 256 : std::clamp<Int>((1 << 18) / (dim * dim), kMaxGroup, 256);
}

}  // namespace nnkl
