#include "search/filter.hpp"

#include <algorithm>
#include <array>

namespace nnkl {

Bulk::Bulk(Rows rows) : centre(rows.dim), spread(rows.dim) {
  std::array<double, 31> sample;
  const Int size = std::clamp<Int>(rows.count / 32, std::min<Int>(rows.count, 7), sample.size());
  for (Int j = 0; j < rows.dim; ++j) {
    for (Int i = 0; i < size; ++i) sample[i] = rows[i * rows.count / size][j];
    std::sort(sample.begin(), sample.begin() + size);
    centre[j] = sample[size / 2];
    spread[j] = sample[size - 1 - size / 6] - sample[size / 6];
    if (spread[j] == 0) spread[j] = sample[size - 1] - sample[0];
  }
  const double widest = *std::max_element(spread.begin(), spread.end());
  scale = widest > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(widest), -400, 400)) : 1.0;
}

}  // namespace nnkl
