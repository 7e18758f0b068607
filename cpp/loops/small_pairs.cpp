#include "loops/small_pairs.hpp"

#include <algorithm>

#include "fixed_dim.hpp"
#include "loops/dependence.hpp"
#include "preprocess/cells.hpp"
#include "preprocess/scan.hpp"

namespace nnkl {
namespace {

void moments(auto dim, Rows rows, double* __restrict mean, double* __restrict covariance) {
  const double share = 1 / static_cast<double>(rows.count);
  std::fill_n(mean, Int{dim}, 0.0);
  for (Int i = 0; i < rows.count; ++i) {
    for (Int j = 0; j < dim; ++j) mean[j] += share * rows[i][j];
  }
  std::fill_n(covariance, dim * dim, 0.0);
  for (Int i = 0; i < rows.count; ++i) {
    for (Int j = 0; j < dim; ++j) {
      const double step = rows[i][j] - mean[j];
      for (Int l = 0; l < dim; ++l) covariance[j * dim + l] += step * (rows[i][l] - mean[l]);
    }
  }
  for (Int at = 0; at < dim * dim; ++at) covariance[at] *= share;
}

}  // namespace

std::optional<std::vector<double>> prepare_pair(Rows x, Rows y, std::uint64_t seed) {
  const Rows samples[] = {x, y};
  const SampleScan scan = scan_samples(samples, 1);
  if (!scan.is_regular || !scan.first_identical.empty()) return std::nullopt;
  for (Int column = 0; column < x.dim; ++column) {
    if (dependence_lag(x, column) || dependence_lag(y, column)) return std::nullopt;
  }
  std::vector<double> stacked;
  if (scan.tied.empty()) return stacked;
  for (const Rows& rows : samples) stacked.insert(stacked.end(), rows.data, rows[rows.count]);
  const Int count = x.count + y.count;
  const Spreading options{seed_from_order({stacked.data(), count, x.dim}, seed), false, 1.0};
  for (const Int column : scan.repeating) {
    spread_column(stacked.data(), count, x.dim, column, options);
  }
  return stacked;
}

void write_moments(Rows rows, double* mean, double* covariance) {
  with_fixed_dim(rows.dim, [&](auto dim) { moments(dim, rows, mean, covariance); });
}

}  // namespace nnkl
