// The paper's metric at a point: the two models' terms, then B, then A.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "metric/model.hpp"
#include "search/metric.hpp"

namespace nnkl {

struct ModelPair {
  const Model& own;
  const Model& other;
  double regularization;  // the floor of A's eigenvalues, as a fraction of the largest
};

struct MetricPoint {
  const double* point;
  double count_ratio;  // the rows searched in the other sample, over those in the point's own
};

class Eigensolver;

// It holds one thread's buffers, so that nothing is allocated per point.
class MetricBuilder {
 public:
  MetricBuilder();
  ~MetricBuilder();

  // Writes a metric for each of the points.
  void build(const ModelPair& models, std::span<const MetricPoint> points, Metric* metrics);

 private:
  bool bias_matrix(const ModelPair& models, const double* point, double count_ratio);
  bool metric_from_bias(Int slot, double regularization);

  std::unique_ptr<Eigensolver> solver_;
  std::vector<double> bias_, other_hessian_, values_, vectors_, scratch_;
};

}  // namespace nnkl
