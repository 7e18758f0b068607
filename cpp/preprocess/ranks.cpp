#include "preprocess/ranks.hpp"

#include "preprocess/sorting.hpp"

namespace nnkl {

void rank_masses(std::span<const double> values, const double* weights, double* below,
                 double* equal) {
  Sorter sorter;
  const std::span<const Int> order = sorter.argsort(values);
  double passed = 0;
  for (std::size_t first = 0, last = 0; first < order.size(); first = last) {
    double mass = 0;
    for (; last < order.size() && values[order[last]] == values[order[first]]; ++last) {
      mass += weights ? weights[order[last]] : 1.0;
    }
    for (const Int row : order.subspan(first, last - first)) {
      below[row] = passed;
      equal[row] = mass;
    }
    passed += mass;
  }
}

}  // namespace nnkl
