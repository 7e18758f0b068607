#include "models/logistic.hpp"

#include <cmath>
#include <numeric>

namespace nnkl {
namespace {

constexpr Int kLongest = 2 * kTileRows;  // of a float32 tile
constexpr Int kCachedCells = 1 << 20;    // a larger design is as quickly made again as fetched
// A fit of many tiles starts from one of some: a quarter of them, but kWarmUpTiles at most.
constexpr Int kWarmUpTiles = 32, kWarmUpShare = 4, kFewestToWarmUp = 16;
constexpr Int kNoFold = -1;
constexpr int kMaxSteps = 14, kMaxHalvings = 20;
constexpr double kConverged = 0.02;   // the mean change of the logits in a step
constexpr double kShortStep = 0.15;   // the share of the slope that is left after it
constexpr double kSecantBoost = 1.3;  // since the curvature goes on falling beyond the step
constexpr double kConstantVariance = 100, kSlopeMean = 0.5, kSlopeVariance = 0.25;

// Newton's method takes `steps` at least, and updates the variances `rounds` times in each. Its
// Hessian is made anew once the logits have moved by `stale` on average.
struct Schedule {
  int steps, rounds;
  double stale;
};
constexpr Schedule kFromAfar{3, 2, 0.15}, kFromNearby{2, 3, 0.4};
constexpr int kTunedSteps = 6;  // Later ones leave the variances alone, so that the steps end.

struct DesignWorkspace {
  Scratch<float> inputs, design, scaled;
};

// Writes a tile of the model and the scores, for rows place(0), place(1), ... The padding is zero.
template <class Place>
void gather(const Design& design, Int count, const Place& place, Int length, float* inputs) {
  const Int dim = design.basis.dim;
  for (Int j = 0; j <= dim; ++j) std::fill_n(inputs + j * length + count, length - count, 0.0f);
  for (Int i = 0; i < count; ++i) {
    const Int row = place(i);
    inputs[i] = static_cast<float>(design.model[row]);
    for (Int j = 0; j < dim; ++j) inputs[(j + 1) * length + i] = design.scores[row * dim + j];
  }
}

float* expand(const Basis& basis, const float* inputs, Int length, float* tile) {
  std::fill_n(tile, length, 1.0f);
  std::copy_n(inputs, length, tile + length);
  dense().features(basis, inputs + length, length, tile + 2 * length);
  return tile;
}

struct Evaluation {
  std::vector<double> gradient;
  double log_likelihood;
  double change;  // of the logits since the last one, on average
};

// The log likelihood of every `step`-th tile. Tiles take rows in turn, so any are a fair sample.
class Likelihood {
 public:
  Likelihood(const Design& design, const Outcomes& outcomes, int threads)
      : design_(design),
        outcomes_(outcomes),
        threads_(threads),
        size_(design.size()),
        tiles_(ceil_div(design.count, kLongest)),
        length_(round_up(ceil_div(design.count, tiles_), kFloats)),
        is_cached_(tiles_ * size_ * length_ <= kCachedCells),
        stored_rows_(is_cached_ ? size_ : design.basis.dim + 1),
        weights_(tiles_ * length_),
        spreads_(tiles_ * length_),
        logits_(tiles_ * length_) {
    // Pages that stay untouched are free, and once glibc has seen a block this large, it keeps a
    // small fit's memory for the next. Fetching it from the system again costs a tenth of a fit.
    stored_.take(std::max(tiles_ * stored_rows_ * length_, kCachedCells));
    parallel_for<DesignWorkspace>(tiles_, threads, [&](Int tile, DesignWorkspace& own) {
      float* inputs = is_cached_ ? own.inputs.take((design.basis.dim + 1) * length_) : stored(tile);
      gather(design, rows_in(tile), [&](Int i) { return row_of(tile, i); }, length_, inputs);
      if (is_cached_) expand(design.basis, inputs, length_, stored(tile));
    });
    leave_out(kNoFold);
  }

  // Gives the rows their weights, or none if they are in this fold.
  void leave_out(Int fold) {
    parallel_for(tiles_, threads_, [&](Int tile) {
      for (Int i = 0; i < rows_in(tile); ++i) {
        const Int row = row_of(tile, i);
        const bool counts = fold == kNoFold || outcomes_.folds[row] != fold;
        const auto weight = static_cast<float>(counts * outcomes_.weights[row]);
        weights_[tile * length_ + i] = row < outcomes_.first_count ? weight : -weight;
      }
    });
  }

  Int tiles() const { return tiles_; }

  double log_odds() const {
    const auto [first, second] = totals(1);
    return std::log(first / second);
  }

  // The log likelihood of a constant alone.
  double of_log_odds(Int step) const {
    const auto [first, second] = totals(step);
    return -first * std::log1p(second / first) - second * std::log1p(first / second);
  }

  Evaluation evaluate(const std::vector<double>& coefficients, Int step) {
    const auto add_tile = [&](Int item, double* sums, DesignWorkspace& own) {
      const Int first = item * step * length_;
      const float *tile = design_tile(item * step, own), *weights = &weights_[first];
      alignas(64) double logits[kLongest], odds[kLongest], losses[kLongest], residuals[kLongest];
      dense().combine(coefficients.data(), size_, tile, length_, logits);
      for (Int i = 0; i < length_; ++i) odds[i] = -std::min(std::abs(logits[i]), 40.0);
      dense().exp(odds, length_);  // of the less likely label
      for (Int i = 0; i < length_; ++i) losses[i] = 1 + odds[i];
      dense().log(losses, length_);
      double fit = 0, change = 0, total = 0, *previous = &logits_[first];
      float* spreads = &spreads_[first];
#pragma omp simd reduction(+ : fit, change, total)
      for (Int i = 0; i < length_; ++i) {
        const double weight = std::abs(weights[i]), likelier = 1 / (1 + odds[i]);
        residuals[i] = weights[i] / 2 - weight * std::copysign(likelier - 0.5, logits[i]);
        spreads[i] = std::sqrt(static_cast<float>(weight * odds[i] * likelier * likelier));
        fit += weights[i] * logits[i] / 2 - weight * (std::abs(logits[i]) / 2 + losses[i]);
        change += weight * std::abs(logits[i] - previous[i]);
        total += weight;
        previous[i] = logits[i];
      }
      dense().project(residuals, tile, size_, length_, sums);
      sums[size_] += fit, sums[size_ + 1] += change, sums[size_ + 2] += total;
    };
    const auto sums =
        sum_in_order<DesignWorkspace>(ceil_div(tiles_, step), size_ + 3, threads_, add_tile);
    return {{sums.begin(), sums.begin() + size_}, sums[size_], sums[size_ + 1] / sums[size_ + 2]};
  }

  // The Hessian at the last evaluation, with its sign changed.
  std::vector<double> information(Int step) const {
    const auto add_tile = [&](Int item, double* sums, DesignWorkspace& own) {
      const float* tile = design_tile(item * step, own);
      float* scaled = own.design.take(size_ * length_);  // in place, unless the tile is cached
      dense().scale(tile, size_, length_, &spreads_[item * step * length_], scaled);
      dense().float_dots(scaled, size_, scaled, size_, length_, sums);
    };
    auto sums =
        sum_in_order<DesignWorkspace>(ceil_div(tiles_, step), size_ * size_, threads_, add_tile);
    for (Int i = 0; i < size_; ++i) {
      for (Int j = 0; j < i; ++j) sums[j * size_ + i] = sums[i * size_ + j];
    }
    return sums;
  }

  // Calls visit(row, logit) for those of the last evaluation.
  void for_each_logit(const auto& visit) const {
    parallel_for(tiles_, threads_, [&](Int tile) {
      for (Int i = 0; i < rows_in(tile); ++i) visit(row_of(tile, i), logits_[tile * length_ + i]);
    });
  }

  // The variances of the logits, if the coefficients have V'V.
  void write_variances(const InverseFactor& v, double* variances) const {
    std::vector<float> factor(size_ * size_);
    for (Int i = 0; i < size_; ++i) {
      for (Int j = 0; j <= i; ++j) factor[i * size_ + j] = static_cast<float>(v[i][j]);
    }
    parallel_for<DesignWorkspace>(tiles_, threads_, [&](Int tile, DesignWorkspace& own) {
      alignas(64) float norms[kLongest];
      dense().float_squared_norms(factor.data(), size_, size_, design_tile(tile, own), length_,
                                  norms);
      for (Int i = 0; i < rows_in(tile); ++i) variances[row_of(tile, i)] = norms[i];
    });
  }

 private:
  // Of each sample's weights.
  std::pair<double, double> totals(Int step) const {
    double sum = 0, size = 0;
    for (Int tile = 0; tile < tiles_; tile += step) {
      for (const float weight : std::span(weights_).subspan(tile * length_, length_)) {
        sum += weight, size += std::abs(weight);
      }
    }
    constexpr double kFloor = 1e-9;  // for a sample that lies within the fold that is left out
    return {std::max((size + sum) / 2, kFloor), std::max((size - sum) / 2, kFloor)};
  }

  Int rows_in(Int tile) const { return ceil_div(design_.count - tile, tiles_); }
  Int row_of(Int tile, Int place) const { return outcomes_.order[tile + place * tiles_]; }
  float* stored(Int tile) const { return stored_.data() + tile * stored_rows_ * length_; }
  const float* design_tile(Int tile, DesignWorkspace& own) const {
    if (is_cached_) return stored(tile);
    return expand(design_.basis, stored(tile), length_, own.design.take(size_ * length_));
  }

  Design design_;
  Outcomes outcomes_;
  int threads_;
  Int size_, tiles_, length_;
  bool is_cached_;
  Int stored_rows_;
  Scratch<float> stored_;
  std::vector<float> weights_;  // negative in the second sample
  std::vector<float> spreads_;  // a spread is the root of the row's curvature
  std::vector<double> logits_;
};

// Newton's method with step halving, from `coefficients`. Returns the penalties that it ends with.
Shrinkage maximise(Likelihood& likelihood, Int step, std::span<const Family> families,
                   std::span<const double> inflation, Schedule schedule,
                   std::vector<double>& coefficients) {
  const Int size = std::ssize(coefficients);
  Shrinkage shrinkage(std::vector{kConstantVariance, kSlopeVariance}, families, inflation);
  std::vector<double> prior(size), information, score(size);
  prior[0] = likelihood.log_odds(), prior[1] = kSlopeMean;
  Evaluation now = likelihood.evaluate(coefficients, step);
  const auto log_posterior = [&] {
    double penalty = 0;
    for (Int i = 0; i < size; ++i) {
      penalty += std::pow(coefficients[i] - prior[i], 2) * shrinkage.penalty(i);
    }
    return now.log_likelihood - penalty / 2;
  };
  const auto drop_model = [&] {
    coefficients[1] = 0;
    now = likelihood.evaluate(coefficients, step);
  };
  // Newton's method overshoots from logits that are sure and wrong, as a poor model's are.
  if (now.log_likelihood < likelihood.of_log_odds(step)) drop_model();
  double moved = schedule.stale;
  for (int count = 1; count <= kMaxSteps; ++count) {
    if (moved >= schedule.stale) information = likelihood.information(step), moved = 0;
    score = now.gradient;
    for (Int i = 0; i < size; ++i) {
      const double away = coefficients[i] - prior[i];
      const double* row = &information[i * size];
      for (Int j = 0; j < size; ++j) score[j] += away * row[j];
    }
    std::vector<double> direction;
    for (int round = 0; round < (count <= kTunedSteps ? schedule.rounds : 1); ++round) {
      if (count <= kTunedSteps) shrinkage.tune();
      direction = shrinkage.solve(information, score);
    }
    for (Int i = 0; i < size; ++i) direction[i] += prior[i] - coefficients[i];

    const auto slope = [&] {
      double sum = 0;
      for (Int i = 0; i < size; ++i) {
        sum +=
            direction[i] * (now.gradient[i] - (coefficients[i] - prior[i]) * shrinkage.penalty(i));
      }
      return sum;
    };
    const double before = log_posterior(), first_slope = slope();
    const std::vector<double> start = coefficients;
    double change = 0;
    const auto go = [&](double share) {
      for (Int i = 0; i < size; ++i) coefficients[i] = start[i] + share * direction[i];
      now = likelihood.evaluate(coefficients, step);
      change += now.change;
    };
    go(1);
    // The curvature falls as the logits grow, so the first steps are too short. A secant mends that
    // for much less than another Hessian would cost.
    const double slope_left = slope() / first_slope;
    if (slope_left > kShortStep && change > schedule.stale) {
      go(1 / (1 - std::min(kSecantBoost * slope_left, 0.5)));
    }
    for (int halvings = 1; halvings <= kMaxHalvings; ++halvings) {
      if (log_posterior() >= before - 1e-6) break;
      go(std::ldexp(1, -halvings));
    }
    moved += change;
    // A held-out prediction leans away from the row's own label, so a negative slope would read
    // the label off it.
    if (coefficients[1] < 0 && prior[1] && count > 1) {
      prior[1] = 0, shrinkage.variances[1] = kLeastVariance;
      drop_model();
      moved += now.change;
    } else if (count >= schedule.steps && change < kConverged) {
      break;
    }
  }
  return shrinkage;
}

}  // namespace

Int Design::size() const { return 2 + basis.dim * basis.orders + basis.products; }

LogisticFit fit_logistic(const Design& design, const Outcomes& outcomes,
                         std::span<const Family> families, int threads) {
  Likelihood likelihood(design, outcomes, threads);
  LogisticFit fit;
  std::vector<double>& coefficients = fit.coefficients;
  coefficients.resize(design.size());
  coefficients[0] = likelihood.log_odds(), coefficients[1] = kSlopeMean;
  const Int step = std::max(likelihood.tiles() / kWarmUpTiles, kWarmUpShare);
  const bool warms_up = likelihood.tiles() >= kFewestToWarmUp;
  if (warms_up) maximise(likelihood, step, families, outcomes.inflation, kFromAfar, coefficients);
  const Schedule schedule = warms_up ? kFromNearby : kFromAfar;
  const Shrinkage shrinkage =
      maximise(likelihood, 1, families, outcomes.inflation, schedule, coefficients);
  fit.logits.resize(design.count), fit.logit_variances.resize(design.count);
  likelihood.for_each_logit([&](Int row, double logit) { fit.logits[row] = logit; });
  likelihood.write_variances(shrinkage.factor(), fit.logit_variances.data());
  if (!outcomes.folds) return fit;

  fit.by_folds.resize(2 * design.count);
  for (Int fold = 0; fold < kFolds; ++fold) {
    likelihood.leave_out(fold);
    // Only the search starts from all rows. The variances are found anew, without the fold.
    std::vector<double> without = coefficients;
    maximise(likelihood, 1, families, outcomes.inflation, kFromNearby, without);
    const double log_odds = likelihood.log_odds();
    likelihood.for_each_logit([&](Int row, double logit) {
      if (outcomes.folds[row] == fold) fit.by_folds[row] = logit - log_odds;
      if (next_fold(outcomes.folds[row]) == fold)
        fit.by_folds[design.count + row] = logit - log_odds;
    });
  }
  return fit;
}

void predict_logits(const Design& design, const double* coefficients, int threads, double* logits) {
  const Int tiles = ceil_div(design.count, kLongest), size = design.size();
  parallel_for<DesignWorkspace>(tiles, threads, [&](Int item, DesignWorkspace& own) {
    const Part part(item, tiles, design.count);
    const Int length = round_up(part.size, kFloats);
    float* inputs = own.inputs.take((design.basis.dim + 1) * length);
    gather(design, part.size, [&](Int i) { return part.first + i; }, length, inputs);
    const float* tile = expand(design.basis, inputs, length, own.design.take(size * length));
    alignas(64) double values[kLongest];
    dense().combine(coefficients, size, tile, length, values);
    std::copy_n(values, part.size, logits + part.first);
  });
}

std::vector<double> score_products(const float* scores, Int count, Int dim, const double* weights,
                                   int threads) {
  const Design design{{dim, 0, 0, nullptr, nullptr}, scores, weights, count};
  const Int tiles = ceil_div(count, kLongest);
  return sum_in_order<DesignWorkspace>(
      tiles, dim * dim, threads, [&](Int item, double* sums, DesignWorkspace& own) {
        const Part part(item, tiles, count);
        const Int length = round_up(part.size, kFloats);
        float *inputs = own.inputs.take((dim + 1) * length),
              *scaled = own.scaled.take(dim * length);
        gather(design, part.size, [&](Int i) { return part.first + i; }, length, inputs);
        dense().scale(inputs + length, dim, length, inputs, scaled);
        dense().float_dots(scaled, dim, inputs + length, dim, length, sums);
      });
}

}  // namespace nnkl
