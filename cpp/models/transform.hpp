// Invertible maps of the rows, shared by all samples, which therefore leave divergences alone.
#pragma once

#include <span>

#include "rows.hpp"

namespace nnkl {

inline constexpr Int kMaxQuantiles = 8192;  // that are kept of a column

// A smooth increasing curve through the origin: none, asinh(stretch z) for heavy tails, or for skew
// a Box-Cox power of the distance from a point `gap` beyond `edge`. Past the edge it is straight.
struct Curve {
  double stretch = 0;
  double side = 0;  // 1 if the edge is the lowest value, -1 if it is the highest
  double edge = 0, gap = 0, power = 0;

  bool bends() const { return stretch || side; }
};

// The map of one column, which Python holds as a row of ten numbers. Values beyond [low, high] are
// pulled in, in their order, to a few `unit`s from there. Then come the scaling and the curve.
struct ColumnMap {
  double low, high, unit;
  double centre, spread;
  Curve curve;
};

// Median 0 and interquartile range 1, from a column's sorted values. With `clip_outliers` its few
// wild values are pulled in: one of them would otherwise own a covariance, even after a curve.
ColumnMap fit_scaling(std::span<const double> sorted, bool clip_outliers);

// The curve under which the samples' sorted values, once scaled, look most normal.
Curve fit_curve(const ColumnMap& scaling, std::span<const std::span<const double>> samples);

// Maps each column and then multiplies by a dim x dim `matrix`; either may be null. Writes the
// rows, which may be the given ones, and unless `log_jacobian` is null, that of the columns' maps.
void map_rows(const ColumnMap* maps, const double* matrix, Rows rows, int threads, double* out,
              double* log_jacobian);

// A number for each row by which rows can be ordered, whatever the order and units of the columns.
void order_keys(const ColumnMap* maps, Rows rows, int threads, double* out);

}  // namespace nnkl
