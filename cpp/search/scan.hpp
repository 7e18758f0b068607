// The blocked scan. (z - x)'A(z - x) is x'Ax plus a dot product of the query's coefficients with
// the monomials of z, so a tile of queries against a block of rows is a matrix product.
//
// That form cancels badly, with an error of up to gamma (|z| + |x|)'|A|(|z| + |x|). The error is
// itself below a diagonal form in z and x. Taking that form off the coefficients turns each product
// into a lower bound, at no cost in the inner loop; an outlier loosens its own bound and no other.
#pragma once

#include "search/index.hpp"

namespace nnkl {

class Scan final : public Index {
 public:
  Scan(Rows rows, const IndexOptions& options);

  Strategy strategy() const override { return Strategy::scan; }
  void search(std::span<Query> queries, SearchWorkspace& workspace) const override;

 private:
  double write_coefficients(auto dim, const Query& query, double* centred,
                            float* coefficients) const;
  const float* block_terms(Int first_panel, int panels, SearchWorkspace& workspace) const;
  float threshold(const Query& query, double offset) const;
  void offer_candidates(Query& query, double offset, Int first_row, std::span<const float> values,
                        float* minima, int* positions) const;

  Int term_count_;
  Int panel_floats_;
  double shrink_;  // 2 gamma, with a margin
  // [panel][column][row], centred and scaled. For Euclidean queries the squared norm is a last
  // column, which completes their terms.
  AlignedFloats panels_;
  std::vector<char> has_nan_;  // per panel
};

}  // namespace nnkl
