#include "models/network.hpp"

#include <algorithm>
#include <cmath>

#include "models/logistic.hpp"
#include "parallel.hpp"
#include "simd/dispatch.hpp"

namespace nnkl {
namespace {

// Step t has a weight of about t^kRecency in the average of the parameters, which thus forgets the
// random start at once, and grows steadier as it goes (Shamir and Zhang, ICML 2013).
constexpr float kRecency = 4;

class BatchMemory {
 public:
  NetworkBatch batch;

  // Sets the batch's logits for the rows row_at(0), ..., row_at(size - 1).
  template <class RowAt>
  void forward(const float* parameters, Scores scores, Int size, const RowAt& row_at) {
    inputs_.resize(kBatch * scores.dim);
    for (Int at = 0; at < size; ++at) {
      const float* row = scores[row_at(at)];
      // Not std::copy, whose call costs more than so few values do.
      for (Int j = 0; j < scores.dim; ++j) inputs_[at * scores.dim + j] = row[j];
    }
    batch.inputs = inputs_.data(), batch.dim = scores.dim;
    simd().network->forward(parameters, batch);
  }

 private:
  std::vector<float> inputs_;
};

AlignedFloats first_parameters(Int dim, Draws& draws) {
  AlignedFloats parameters(network_size(dim));
  const auto fill = [&](Int first_row, Int rows, double deviation) {
    for (Int at = first_row * kHidden; at < (first_row + rows) * kHidden; ++at) {
      parameters[at] = static_cast<float>(deviation * std::sqrt(12.0) * (draws.uniform() - 0.5));
    }
  };
  fill(0, dim, 1 / std::sqrt(dim));
  fill(dim, 1, 0.5);
  fill(dim + 1, kHidden, 1 / std::sqrt(kHidden));
  return parameters;  // An output of zero favours neither label.
}

// Of the inputs, which have about unit variance. Thin directions are stretched only so far, since
// they hold mostly noise.
std::vector<float> damped_whitening(Scores scores) {
  constexpr double kDamping = 0.2;
  const auto [data, count, dim] = scores;
  if (dim > kMostWhitened) return {};
  const std::vector<double> shares(count, 1.0 / count);
  const std::vector<double> moments = score_products(data, count, dim, shares.data(), 1);
  InverseFactor factor(dim);
  for (Int i = 0; i < dim; ++i) {
    for (Int j = i; j < dim; ++j) factor.entry(i, j) = moments[i * dim + j] + kDamping * (i == j);
  }
  factor.compute(kDamping);
  std::vector<float> whitening(dim * dim);
  for (Int i = 0; i < dim; ++i) std::copy_n(factor[i], i + 1, &whitening[i * dim]);
  return whitening;
}

}  // namespace

Networks::Networks(const LabelledRows& rows, const NetworkOptions& options)
    : rows_(rows), options_(options), whitening_(damped_whitening(rows.scores)) {
  for (Int at = 0; at < rows.fold_count; ++at) {
    Fold& fold = folds_.emplace_back(Fold{Draws(at)});
    for (Int row = 0; row < rows.scores.count; ++row) {
      (rows.folds[row] == at ? fold.held_out : fold.training).push_back(row);
    }
    fold.average = fold.parameters = first_parameters(rows.scores.dim, fold.draws);
    fold.square = fold.momentum = fold.gradient = AlignedFloats(fold.parameters.size());
  }
}

void Networks::advance(Int batches, int threads, double* out_of_fold) {
  parallel_for<BatchMemory>(rows_.fold_count, threads, [&](Int number, BatchMemory& work) {
    Fold& fold = folds_[number];
    NetworkStep step{fold.parameters.data(),
                     fold.gradient.data(),
                     fold.momentum.data(),
                     fold.square.data(),
                     fold.average.data(),
                     static_cast<float>(options_.rate),
                     static_cast<float>(options_.decay),
                     static_cast<float>(options_.input_decay),
                     0,
                     whitening_.empty() ? nullptr : whitening_.data()};
    const Int count = std::ssize(fold.training);
    Int chosen[kBatch];
    for (Int done = 0; count && done < batches; ++done) {
      for (Int& row : chosen) {  // a shuffle that is carried out as the rows are needed
        std::swap(fold.training[fold.next],
                  fold.training[fold.next + fold.draws.below(count - fold.next)]);
        row = fold.training[fold.next];
        if (++fold.next == count) fold.next = 0;
      }
      work.forward(step.parameters, rows_.scores, kBatch, [&](Int at) { return chosen[at]; });
      float labels[kBatch], weights[kBatch];
      NetworkBatch& batch = work.batch;
      for (Int at = 0; at < kBatch; ++at) {
        batch.logits[at] += rows_.offsets[chosen[at]];
        labels[at] = rows_.labels[chosen[at]];
        weights[at] = rows_.weights[chosen[at]];
      }
      dense().residuals(batch.logits, labels, kBatch, batch.residuals);
      for (Int at = 0; at < kBatch; ++at) batch.residuals[at] *= weights[at];
      step.averaging = (kRecency + 1) / (kRecency + static_cast<float>(++fold.steps));
      simd().network->learn(work.batch, step);
    }
    for (Int first = 0; first < std::ssize(fold.held_out); first += kBatch) {
      const Int size = std::min<Int>(kBatch, std::ssize(fold.held_out) - first);
      const Int* rows = &fold.held_out[first];
      work.forward(step.average, rows_.scores, size, [&](Int at) { return rows[at]; });
      for (Int at = 0; at < size; ++at) {
        out_of_fold[rows[at]] = rows_.offsets[rows[at]] + work.batch.logits[at];
      }
    }
  });
}

void network_logits(const float* parameters, Scores scores, int threads, double* logits) {
  parallel_tiles<BatchMemory>(scores.count, kBatch, threads, [&](Int first, Int size, auto& work) {
    work.forward(parameters, scores, size, [&](Int at) { return first + at; });
    std::copy_n(work.batch.logits, size, logits + first);
  });
}

}  // namespace nnkl
