// One search: the k nearest rows of a sample, under each query's own metric, leaving out one row.
//
// Fast may filter, exact decides. The scan and the tree work in float32, but only to compute
// bounds that are provably below the true distance. Whatever they cannot discard goes to
// Query::offer, which measures it in float64. So the neighbours depend on neither the strategy,
// the instruction set nor the thread count.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "rows.hpp"
#include "search/filter.hpp"
#include "search/kernels.hpp"
#include "search/query.hpp"
#include "search/weights.hpp"
#include "simd/dispatch.hpp"

namespace nnkl {

enum class Strategy { automatic, scan, tree };

struct IndexOptions {
  bool euclidean = true;            // whether the queries come without a metric
  const double* weights = nullptr;  // one a row, or null for equal ones
  Strategy strategy = Strategy::automatic;
  const SearchKernels* kernels = simd().search;
  int threads = 1;
  std::function<void()> checkpoint;  // called between the stages of a long build; may throw
};

// Memory that one thread reuses from search to search.
struct SearchWorkspace {
  AlignedFloats coefficients, terms, values;
  std::vector<double> offsets, point;
  std::vector<float> thresholds;
  std::vector<int> positions;
};

// It refers to its rows, which must be finite and outlive it.
class Index {
 public:
  virtual ~Index() = default;

  Rows rows() const { return rows_; }
  const RowWeights& weights() const { return weights_; }
  bool is_euclidean() const { return euclidean_; }
  virtual Strategy strategy() const = 0;
  // The row at `position` of an order in which queries for these rows reuse the cache best.
  virtual Int row_at(Int position) const { return position; }
  // Runs on the calling thread. The scan is fastest with tile_size queries at a time.
  virtual void search(std::span<Query> queries, SearchWorkspace& workspace) const = 0;

 protected:
  Index(Rows rows, const IndexOptions& options)
      : rows_(rows),
        euclidean_(options.euclidean),
        kernels_(*options.kernels),
        bulk_(rows),
        weights_(rows, options.weights) {}

  Rows rows_;
  bool euclidean_;
  const SearchKernels& kernels_;
  Bulk bulk_;
  RowWeights weights_;
};

std::unique_ptr<Index> make_index(Rows rows, const IndexOptions& options);

// Enough queries to pay for the scan's expansion of the rows, while their metrics take a few MB.
Int tile_size(const Index& index);

}  // namespace nnkl
