#include "models/near_rows.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "models/near_kernel.hpp"
#include "parallel.hpp"
#include "search/index.hpp"
#include "simd/dispatch.hpp"

namespace nnkl {
namespace {

constexpr float kFar = 1e15f;
constexpr Int kSampledRows = 16;  // on which a column's spread is judged

struct RowValue {
  float value;
  std::int32_t row;
};

Int widest_column(Scores scores, std::span<const RowValue> rows) {
  std::vector<float> sums(scores.dim), squares(scores.dim);
  for (Int at = 0; at < kSampledRows; ++at) {
    const float* row = scores[rows[at * rows.size() / kSampledRows].row];
    for (Int j = 0; j < scores.dim; ++j) sums[j] += row[j], squares[j] += row[j] * row[j];
  }
  for (Int j = 0; j < scores.dim; ++j) squares[j] -= sums[j] * sums[j] / kSampledRows;
  return std::ranges::max_element(squares) - squares.begin();
}

// Moves the `lower` rows of least value to the front. Unlike std::nth_element, it has no branch on
// a value, which none could foresee.
void select_lowest(std::span<RowValue> rows, std::size_t lower) {
  while (lower > 0 && lower < rows.size()) {
    const float pivot = rows[lower].value;
    std::size_t below = 0;
    for (RowValue& entry : rows) {
      const bool is_below = entry.value < pivot;
      std::swap(entry, rows[below]);
      below += is_below;
    }
    if (below == 0) {  // which ties could repeat for ever
      std::ranges::nth_element(rows, rows.begin() + lower, {}, &RowValue::value);
      return;
    }
    if (below > lower) {
      rows = rows.first(below);
    } else {
      rows = rows.subspan(below);
      lower -= below;
    }
  }
}

// Orders the rows as the leaves of a k-d tree. Each lower part has a power of two of them.
void order_into_leaves(Scores scores, std::span<RowValue> rows) {
  if (rows.size() <= kNearLeaf) return;
  const Int column = widest_column(scores, rows);
  for (RowValue& entry : rows) entry.value = scores[entry.row][column];
  const std::size_t lower = std::bit_floor(rows.size() - 1);
  select_lowest(rows, lower);
  order_into_leaves(scores, rows.first(lower));
  order_into_leaves(scores, rows.subspan(lower));
}

// What `NearLeaves` refers to.
struct Leaves {
  explicit Leaves(Scores scores)
      : count(ceil_div(scores.count, kNearLeaf)),
        dim(scores.dim),
        order(scores.count),
        rows(count * kNearLeaf * dim, kFar),
        boxes(count * dim * 2) {
    for (Int row = 0; row < scores.count; ++row) order[row].row = static_cast<std::int32_t>(row);
    order_into_leaves(scores, order);
    for (Int place = 0; place < scores.count; ++place) {
      const float* row = scores[order[place].row];
      float* box = &boxes[place / kNearLeaf * dim * 2];
      const bool is_first = place % kNearLeaf == 0;
      for (Int j = 0; j < dim; ++j) {
        rows[place * dim + j] = row[j];
        box[2 * j] = is_first ? row[j] : std::min(box[2 * j], row[j]);
        box[2 * j + 1] = is_first ? row[j] : std::max(box[2 * j + 1], row[j]);
      }
    }
  }

  NearLeaves view() const { return {rows.data(), boxes.data(), count, dim}; }

  Int count, dim;
  std::vector<RowValue> order;
  std::vector<float> rows, boxes;
};

// Writes a query's k nearest others, from its column of packed distances.
void unpack(Scores scores, const Leaves& leaves, Int own, const std::uint32_t* packed, Int k,
            Neighbour* nearest) {
  const auto exact = [&](Int row) {
    double sum = 0;
    for (Int j = 0; j < scores.dim; ++j) {
      const double step = scores[own][j] - scores[row][j];
      sum += step * step;
    }
    return Neighbour{sum, row};
  };
  Neighbour kept[kNearKept];
  Int found = 0;
  for (Int order = 0; order < std::min<Int>(kNearKept, scores.count); ++order) {
    const std::uint32_t bits = packed[order * kNearQueries];
    const Int row = leaves.order[bits % kNearRows].row;
    if (row == own) continue;
    const float squared = std::bit_cast<float>(bits - bits % kNearRows);
    kept[found] = {squared > kNearFloor ? squared : 0, row};
    for (Int at = found++; at > 0 && kept[at - 1].squared == kept[at].squared; --at) {
      if (exact(kept[at - 1].row) < exact(kept[at].row)) break;
      std::swap(kept[at - 1], kept[at]);
    }
  }
  std::copy_n(kept, k, nearest);
}

// Several times as fast as `nearest_of_many`.
std::vector<Neighbour> nearest_of_few(Scores scores, Int queries, Int k, int threads) {
  const Leaves leaves(scores);
  std::vector<Int> query_of(scores.count, kNoRow);
  for (Int at = 0; at < queries; ++at) query_of[query_row(at, queries, scores.count)] = at;
  std::vector<Int> places;  // of the queries among the leaves' rows
  for (Int place = 0; place < scores.count; ++place) {
    if (query_of[leaves.order[place].row] != kNoRow) places.push_back(place);
  }
  std::vector<Neighbour> nearest(queries * k);
  const auto search = [&](Int item, std::vector<float>& tile) {
    const Int first = item * kNearQueries;
    const Int size = std::min<Int>(kNearQueries, queries - first);
    tile.resize(scores.dim * kNearQueries);
    for (Int i = 0; i < kNearQueries; ++i) {
      const float* row = &leaves.rows[places[first + std::min(i, size - 1)] * scores.dim];
      for (Int j = 0; j < scores.dim; ++j) tile[j * kNearQueries + i] = row[j];
    }
    std::uint32_t packed[kNearKept * kNearQueries];
    simd().find_near(leaves.view(), tile.data(), places[first + size / 2] / kNearLeaf, packed);
    for (Int i = 0; i < size; ++i) {
      const Int own = leaves.order[places[first + i]].row;
      unpack(scores, leaves, own, packed + i, k, &nearest[query_of[own] * k]);
    }
  };
  parallel_for<std::vector<float>>(ceil_div(queries, kNearQueries), threads, search);
  return nearest;
}

std::vector<Neighbour> nearest_of_many(Scores scores, Int queries, Int k, int threads) {
  const Int count = scores.count;
  const std::vector<double> points(scores.data, scores[count]);
  const Rows rows{points.data(), count, scores.dim};
  IndexOptions options;
  options.threads = threads;
  const auto index = make_index(rows, options);
  struct NeighbourWorkspace {
    std::vector<Query> queries;
    SearchWorkspace search;
  };
  std::vector<Neighbour> nearest(queries * k);
  parallel_tiles<NeighbourWorkspace>(
      queries, tile_size(*index), threads, [&](Int first, Int size, NeighbourWorkspace& work) {
        work.queries.clear();
        for (Int at = first; at < first + size; ++at) {
          const Int row = query_row(at, queries, count);
          work.queries.emplace_back(rows[row], nullptr, row, k, &nearest[at * k]);
        }
        index->search(work.queries, work.search);
      });
  return nearest;
}

}  // namespace

std::vector<Neighbour> nearest_rows(Scores scores, Int queries, Int k, int threads) {
  const auto search = scores.count <= kNearRows ? nearest_of_few : nearest_of_many;
  return search(scores, queries, k, threads);
}

}  // namespace nnkl
