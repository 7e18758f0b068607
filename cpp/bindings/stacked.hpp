// What the bindings of the fits share.
#pragma once

#include <cstring>
#include <numeric>

#include "bindings/bindings.hpp"
#include "models/tiles.hpp"
#include "models/transform.hpp"

namespace nnkl {

inline constexpr Int kMapFields = sizeof(ColumnMap) / sizeof(double);

// Keeps the GIL through work on so few cells that waking another thread would take longer.
class ReleasedUnlessBrief {
 public:
  explicit ReleasedUnlessBrief(Int cells) {
    if (cells > 2500) released_.emplace();
  }

 private:
  std::optional<ReleasedGil> released_;
};

inline std::vector<ColumnMap> as_maps(const Doubles& array, Int dim) {
  require_shape(array, {dim, kMapFields}, "maps");
  std::vector<ColumnMap> maps(dim);
  std::memcpy(static_cast<void*>(maps.data()), array.data(), dim * sizeof(ColumnMap));
  return maps;
}

inline const Int* as_folds(const Ints& folds, Int count) {
  require_shape(folds, {count}, "folds");
  return as_row_numbers(folds, 0, kFolds).data();
}

inline Stacked as_stacked(const Doubles& row_array, const std::vector<Int>& sizes,
                          const Doubles& weights, const Ints* folds) {
  const Rows rows = as_rows(row_array);
  require(!sizes.empty() && std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= rows.count &&
              std::accumulate(sizes.begin(), sizes.end(), Int{0}) == rows.count,
          "sizes must be positive, and add up to the number of rows");
  require_shape(weights, {rows.count}, "weights");
  return {{rows, weights.data(), folds ? as_folds(*folds, rows.count) : nullptr}, sizes};
}

}  // namespace nnkl
