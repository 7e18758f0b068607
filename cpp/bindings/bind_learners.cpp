#include "bindings/fits.hpp"
#include "models/network.hpp"
#include "models/residuals.hpp"
#include "models/stacking.hpp"
#include "models/trees.hpp"

namespace nnkl {
namespace {

constexpr Int kNodeFloats = sizeof(TreeNode) / sizeof(float);

Scores as_scores(const Singles& array) {
  require(array.ndim() == 2 && array.shape(1) > 0, "scores must be a matrix with some columns");
  return {array.data(), array.shape(0), array.shape(1)};
}

struct HeldRows {
  Singles scores, labels, weights, offsets;
  Ints folds;
  Int fold_count;

  LabelledRows view() const {
    const Scores rows = as_scores(scores);
    require_shape(labels, {rows.count}, "labels");
    require_shape(weights, {rows.count}, "weights");
    require_shape(offsets, {rows.count}, "offsets");
    require_shape(folds, {rows.count}, "folds");
    require(fold_count > 0, "there must be a fold");
    as_row_numbers(folds, 0, fold_count);
    return {rows, labels.data(), weights.data(), offsets.data(), folds.data(), fold_count};
  }
};

template <class Learner>
struct HeldLearner {
  HeldRows rows;
  Learner learner;

  Doubles advance(Int steps, int threads) {
    require(steps > 0, "steps must be positive");
    Doubles logits(rows.labels.size());
    double* out = logits.mutable_data();
    {
      const ReleasedGil released;
      learner.advance(steps, threads, out);
    }
    return logits;
  }
};

template <class Learner, class Options>
HeldLearner<Learner> start(const HeldRows& rows, const Options& options) {
  const LabelledRows view = rows.view();
  const auto make = [&] {
    const ReleasedGil released;
    return Learner(view, options);
  };
  return {rows, make()};
}

std::vector<Singles> tree_tables(const HeldLearner<Boosting>& held) {
  std::vector<Singles> tables;
  for (Int fold = 0; fold < held.rows.fold_count; ++fold) {
    const std::vector<TreeNode>& nodes = held.learner.nodes(fold);
    tables.emplace_back(std::vector<Int>{std::ssize(nodes), kNodeFloats},
                        reinterpret_cast<const float*>(nodes.data()));
  }
  return tables;
}

std::vector<Singles> network_tables(const HeldLearner<Networks>& held) {
  std::vector<Singles> tables;
  for (Int fold = 0; fold < held.rows.fold_count; ++fold) {
    const AlignedFloats& parameters = held.learner.parameters(fold);
    tables.emplace_back(std::vector<Int>{std::ssize(parameters) / kHidden, kHidden},
                        parameters.data());
  }
  return tables;
}

Doubles predict_trees(const Singles& table, const Singles& score_array, int threads) {
  const Scores scores = as_scores(score_array);
  require_shape(table, {table.size() / kNodeFloats, kNodeFloats}, "model");
  const std::span nodes(reinterpret_cast<const TreeNode*>(table.data()), table.shape(0));
  require(are_trees(nodes, scores.dim), "model is not a table of trees for these columns");
  Doubles logits(scores.count);
  double* out = logits.mutable_data();
  {
    const ReleasedGil released;
    tree_logits(nodes, scores, threads, out);
  }
  return logits;
}

Doubles predict_network(const Singles& table, const Singles& score_array, int threads) {
  const Scores scores = as_scores(score_array);
  require_shape(table, {network_size(scores.dim) / kHidden, kHidden}, "model");
  Doubles logits(scores.count);
  double* out = logits.mutable_data();
  {
    const ReleasedGil released;
    network_logits(table.data(), scores, threads, out);
  }
  return logits;
}

py::tuple residual_signs(const Singles& score_array, const Doubles& labels, const Doubles& weights,
                         const Doubles& logits, int threads) {
  const Scores scores = as_scores(score_array);
  require_shape(labels, {scores.count}, "labels");
  require_shape(weights, {scores.count}, "weights");
  require_shape(logits, {scores.count}, "logits");
  const auto is_finite = [](float value) { return std::isfinite(value); };
  require(std::all_of(scores.data, scores[scores.count], is_finite), "scores must be finite");
  require(scores.count > 1, "there must be two rows");
  const FittedLogits fit{scores, labels.data(), weights.data(), logits.data()};
  ResidualSigns signs;
  {
    const ReleasedGil released;
    signs = check_residuals(fit, threads);
  }
  return as_tuple(std::move(signs));
}

double agreement_of(const Ints& neighbours, const Doubles& labels, const Doubles& weights,
                    const Doubles& logits) {
  const Int count = logits.size();
  require_shape(labels, {count}, "labels");
  require_shape(weights, {count}, "weights");
  const auto rows = as_row_numbers(neighbours, kNoRow, count);
  for (Int at = 0; at < std::ssize(rows); at += kNeighbours + 1) {
    require(rows[at] != kNoRow, "a query is out of range");
  }
  return residual_agreement({{nullptr, count, 0}, labels.data(), weights.data(), logits.data()},
                            rows);
}

BinaryOutcomes as_outcomes(const Doubles& labels, const Doubles& weights, Int count) {
  require_shape(labels, {count}, "labels");
  require_shape(weights, {count}, "weights");
  return {labels.data(), weights.data()};
}

double loss_of(const Doubles& logits, const Doubles& labels, const Doubles& weights) {
  const BinaryOutcomes outcomes = as_outcomes(labels, weights, logits.size());
  const std::span<const double> values(logits.data(), logits.size());
  const ReleasedGil released;
  return log_loss(values, outcomes);
}

std::tuple<std::vector<double>, double, double> stack_of(const Doubles& expert_array,
                                                         const Doubles& labels,
                                                         const Doubles& weights) {
  const Rows experts = as_rows(expert_array);
  const BinaryOutcomes outcomes = as_outcomes(labels, weights, experts.dim);
  const ReleasedGil released;
  const BinaryStack stack = fit_binary_stack(experts, outcomes);
  return {stack.weights, stack.intercept, stack.loss};
}

}  // namespace

void bind_learners(py::module_& module) {
  py::class_<HeldRows>(module, "LabelledRows")
      .def(py::init<Singles, Singles, Singles, Singles, Ints, Int>(), "scores"_a, "labels"_a,
           "weights"_a, "offsets"_a, "folds"_a, "fold_count"_a);
  py::class_<HeldLearner<Boosting>>(module, "Boosting")
      .def(py::init([](const HeldRows& rows, Int leaves, Int bins, double rate, double split_cost) {
             require(leaves > 0 && leaves <= kMostLeaves, "leaves must be from 1 to 128");
             require(bins >= 2 && bins <= 256, "bins must be from 2 to 256");
             return start<Boosting>(rows, TreeOptions{leaves, bins, rate, split_cost});
           }),
           "rows"_a, "leaves"_a, "bins"_a, "rate"_a, "split_cost"_a)
      .def("advance", &HeldLearner<Boosting>::advance, "steps"_a, "threads"_a = 1)
      .def("models", &tree_tables);
  py::class_<HeldLearner<Networks>>(module, "Networks")
      .def(py::init([](const HeldRows& rows, double rate, double decay, double input_decay) {
             return start<Networks>(rows, NetworkOptions{rate, decay, input_decay});
           }),
           "rows"_a, "rate"_a, "decay"_a, "input_decay"_a)
      .def("advance", &HeldLearner<Networks>::advance, "steps"_a, "threads"_a = 1)
      .def("models", &network_tables);
  module.def("check_residuals", &residual_signs, "scores"_a, "labels"_a, "weights"_a, "logits"_a,
             "threads"_a = 1);
  module.def("residual_agreement", &agreement_of, "neighbours"_a, "labels"_a, "weights"_a,
             "logits"_a);
  module.def("log_loss", &loss_of, "logits"_a, "labels"_a, "weights"_a);
  module.def("fit_binary_stack", &stack_of, "experts"_a, "labels"_a, "weights"_a);
  module.def("tree_logits", &predict_trees, "model"_a, "scores"_a, "threads"_a = 1);
  module.def("network_logits", &predict_network, "model"_a, "scores"_a, "threads"_a = 1);
}

}  // namespace nnkl
