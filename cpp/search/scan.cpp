#include "search/scan.hpp"

#include <algorithm>

#include "fixed_dim.hpp"

namespace nnkl {
namespace {

// A block's terms stay in the L2 cache, and a group's products with it in L1.
constexpr Int kBlockFloats = 80'000;
constexpr Int kBlockRows = 576;

}  // namespace

Scan::Scan(Rows rows, const IndexOptions& options)
    : Index(rows, options),
      term_count_(euclidean_ ? rows.dim + 1 : rows.dim * (rows.dim + 3) / 2),
      panel_floats_((rows.dim + euclidean_) * kernels_.panel),
      shrink_(2.1 * kRoundoff * static_cast<double>(term_count_ + 8)) {
  const Int width = kernels_.panel, dim = rows.dim, panels = ceil_div(rows.count, width);
  panels_.resize(panels * panel_floats_);
  has_nan_.resize(panels);
  for (Int panel = 0; panel < panels; ++panel) {
    for (Int lane = 0; lane < width; ++lane) {
      const double* row = rows[std::min(panel * width + lane, rows.count - 1)];
      float* out = &panels_[panel * panel_floats_ + lane];
      double norm = 0;
      for (Int j = 0; j < dim; ++j) {
        const float coordinate = to_coordinate((row[j] - bulk_.centre[j]) * bulk_.scale);
        out[j * width] = coordinate;
        norm += double{coordinate} * coordinate;
      }
      if (euclidean_) out[dim * width] = static_cast<float>(norm);
      if (std::isnan(norm)) has_nan_[panel] = true;
    }
  }
}

// Returns what must be added to a squared distance to compare it with the products; NaN for a
// query out of range.
double Scan::write_coefficients(auto dim, const Query& query, double* __restrict centred,
                                float* coefficients) const {
  const auto put = [&](double value) {
    *coefficients = static_cast<float>(value);
    coefficients += kernels_.group;
  };
  for (Int j = 0; j < dim; ++j) {
    centred[j] = (query.point()[j] - bulk_.centre[j]) * bulk_.scale;
    if (!(std::abs(centred[j]) <= kFilterRange)) return std::nan("");
  }
  double offset = kUnderflowSlack;
  if (euclidean_) {
    for (Int j = 0; j < dim; ++j) {
      put(-2 * centred[j]);
      offset -= (1 - shrink_) * centred[j] * centred[j];
    }
    put(1 - shrink_);
    return offset;
  }
  const Metric& metric = *query.metric();
  for (Int i = 0; i < dim; ++i) {
    const double* row = metric.row(i);
    put(row[i] - shrink_ * metric.rounding_weight(i));
    for (Int j = i + 1; j < dim; ++j) put(2 * row[j]);
  }
  for (Int i = 0; i < dim; ++i) {
    double product = 0;
    for (Int j = 0; j < dim; ++j) product += metric.row(i)[j] * centred[j];
    put(-2 * product);
    offset -= centred[i] * (product - shrink_ * metric.rounding_weight(i) * centred[i]);
  }
  return offset;
}

const float* Scan::block_terms(Int first_panel, int panels, SearchWorkspace& workspace) const {
  const float* coordinates = &panels_[first_panel * panel_floats_];
  if (euclidean_) return coordinates;
  const Int floats = term_count_ * kernels_.panel;
  if (std::ssize(workspace.terms) < panels * floats) workspace.terms.resize(panels * floats);
  for (Int panel = 0; panel < panels; ++panel) {
    kernels_.monomials(coordinates + panel * panel_floats_, rows_.dim,
                       &workspace.terms[panel * floats]);
  }
  return workspace.terms.data();
}

float Scan::threshold(const Query& query, double offset) const {
  return to_threshold(query.bound() * bulk_.scale * bulk_.scale + offset);
}

void Scan::offer_candidates(Query& query, double offset, Int first_row,
                            std::span<const float> values, float* minima, int* positions) const {
  const auto offer_between = [&](float done, float limit) {
    const int count = kernels_.select(values.data(), std::ssize(values), limit, positions);
    for (const int position : std::span(positions, count)) {
      const Int row = first_row + position;
      if (values[position] <= done || row >= rows_.count) continue;
      // A NaN passes every selection, so it is offered in the first only.
      if (std::isnan(values[position]) && !std::isnan(done)) continue;
      if (values[position] > threshold(query, offset)) continue;
      query.offer(row, rows_[row], rows_.dim, weights_.stretch(row));
    }
  };
  float done = std::numeric_limits<float>::quiet_NaN();
  if (!query.is_full()) {
    // With no bound yet every row would pass, so begin with the most promising ones.
    const Int left_out = query.leave_out() - first_row;
    const Int wanted = query.k() + (left_out >= 0 && left_out < std::ssize(values));
    float seed = kernels_.smallest(minima);
    for (Int taken = 1; taken < std::min<Int>(wanted, kernels_.lanes); ++taken) {
      *std::find(minima, minima + kernels_.lanes, seed) = std::numeric_limits<float>::infinity();
      seed = kernels_.smallest(minima);
    }
    // A little more nearly always covers the rounding, and so saves the second selection.
    seed = std::fmax(seed, seed + 0.01f * std::abs(seed - static_cast<float>(offset)));
    offer_between(done, seed);
    done = seed;
  }
  const float limit = threshold(query, offset);
  if (!(limit <= done)) offer_between(done, limit);
}

void Scan::search(std::span<Query> queries, SearchWorkspace& workspace) const {
  const Int count = std::ssize(queries), group = kernels_.group, width = kernels_.panel;
  const Int all_panels = std::ssize(has_nan_);
  const Int block = std::clamp<Int>(kBlockFloats / (term_count_ * width), 1, kBlockRows / width);
  auto& [coefficients, terms, values, offsets, point, thresholds, positions] = workspace;
  coefficients.assign(round_up(count, group) * term_count_, 0.0f);
  thresholds.assign(count, std::numeric_limits<float>::infinity());
  offsets.resize(count);
  point.resize(rows_.dim);
  values.resize(kMaxGroup * kBlockRows);
  positions.resize(kBlockRows);
  for (Int first = 0; first < count; first += group) {
    for (Int q = first; q < std::min(first + group, count); ++q) {
      float* slot = &coefficients[first * term_count_ + q - first];
      offsets[q] = with_fixed_dim(rows_.dim, [&](auto dim) {
        return write_coefficients(dim, queries[q], workspace.point.data(), slot);
      });
    }
  }

  alignas(64) float minima[kMaxGroup * kMaxLanes];
  for (Int panel = 0; panel < all_panels; panel += block) {
    const int panels = static_cast<int>(std::min(block, all_panels - panel));
    const float* block_start = block_terms(panel, panels, workspace);
    const bool has_nan = std::count(&has_nan_[panel], &has_nan_[panel] + panels, true);
    for (Int first = 0; first < count; first += group) {
      kernels_.products(&coefficients[first * term_count_], block_start, term_count_, panels,
                        values.data(), minima);
      for (Int q = first; q < std::min(first + group, count); ++q) {
        float* own_minima = minima + (q - first) * kernels_.lanes;
        if (kernels_.smallest(own_minima) > thresholds[q] && !has_nan) continue;
        offer_candidates(queries[q], offsets[q], panel * width,
                         std::span(values).subspan((q - first) * panels * width, panels * width),
                         own_minima, positions.data());
        thresholds[q] = threshold(queries[q], offsets[q]);
      }
    }
  }
}

}  // namespace nnkl
