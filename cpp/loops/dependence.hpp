// Whether the rows of a table depend on earlier rows, judged one column at a time.
//
// A dependent column is nearer to its value one lag later than to its value several lags later.
// Independent rows that are sorted or grouped are about as near to both, because the group or the
// trend hardly changes in between. The lags tried are 1, and the one at which values are nearest:
// for interleaved chains, their number. The work for a column is bounded.
#pragma once

#include "rows.hpp"

namespace nnkl {

// The lag at which the column depends on itself, or 0. A NaN is a row that was left out.
Int dependence_lag(Rows rows, Int column);

// Whether the table may have dependent rows, however mildly. Sorted rows may too, so this is a
// screen: about one table of independent, shuffled rows in a thousand passes it.
bool may_depend(Rows rows);

}  // namespace nnkl
