// Neighbours among normal scores, for the check of residuals.
#pragma once

#include <vector>

#include "models/learner.hpp"
#include "search/query.hpp"

namespace nnkl {

// Which of `count` rows is query `at`, if the queries are evenly spaced.
constexpr Int query_row(Int at, Int queries, Int count) { return at * count / queries; }

// Queries x k: each one's nearest other rows, nearest first. `k` is at most 10.
std::vector<Neighbour> nearest_rows(Scores scores, Int queries, Int k, int threads);

}  // namespace nnkl
