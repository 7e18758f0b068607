// Compiled once per instruction set, under the rules of simd/vectors.hpp.
#include "models/dense.hpp"

#include "simd/vectors.hpp"

namespace nnkl::NNKLCPP_ISA {
namespace {

// A product keeps kBlockRows x kBlockVectors sums in registers.
constexpr int kBlockRows = 4;
constexpr int kBlockVectors = kLanes == 16 ? 4 : 2;

constexpr int kBlockColumns = kLanes == 16 ? 4 : 3;  // the same for a table of dot products

using Bits = Vector<std::uint64_t>;

template <class V, class T>
V clamp(V v, T low, T high) {
  const V lows = low - V{}, highs = high - V{};
  v = v < lows ? lows : v;
  return v > highs ? highs : v;
}

Size lesser(Size a, Size b) { return a < b ? a : b; }

template <class T, int Lanes = kLanesOf<T>>
T sum_lanes(typename Pack<T, Lanes>::Type v) {
  if constexpr (Lanes == 2) {
    return v[0] + v[1];
  } else {
    typename Pack<T, Lanes / 2>::Type halves[2];
    __builtin_memcpy(halves, &v, sizeof v);
    return sum_lanes<T, Lanes / 2>(halves[0] + halves[1]);
  }
}

// ---- Products ----

// Entry (i, k) of a matrix is data[i * row_step + k * depth_step].
template <class T>
struct Strided {
  const T* data;
  Size row_step, depth_step;
};

// Calls finish(row, column, sums) for columns [first, last) of Rows rows of a product.
template <int Rows, int Vectors, class T, class Stored, class Finish>
[[gnu::always_inline]] inline void multiply_rows(Strided<T> a, Size depth, const Stored* b,
                                                 Size stride, Size first, Size last,
                                                 const Finish& finish) {
  for (; first + Vectors * kLanesOf<T> <= last; first += Vectors * kLanesOf<T>) {
    Vector<T> sums[Rows][Vectors] = {};
    for (Size k = 0; k < depth; ++k) {
      Vector<T> row[Vectors];
      NNKLCPP_UNROLL
      for (int v = 0; v < Vectors; ++v)
        row[v] = load_as<T>(b + k * stride + first + v * kLanesOf<T>);
      NNKLCPP_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const T factor = a.data[i * a.row_step + k * a.depth_step];
        NNKLCPP_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[i][v] += factor * row[v];
      }
    }
    NNKLCPP_UNROLL
    for (int i = 0; i < Rows; ++i) {
      NNKLCPP_UNROLL
      for (int v = 0; v < Vectors; ++v) finish(i, first + v * kLanesOf<T>, sums[i][v]);
    }
  }
  if constexpr (Vectors > 1) {
    multiply_rows<Rows, Vectors / 2>(a, depth, b, stride, first, last, finish);
  }
}

// The same for all rows from `row` on. Row i has zeros beyond its first i + `reach` entries.
template <int Rows = kBlockRows, class T, class Finish>
void multiply_all(const T* matrix, Size row, Size rows, Size depth, Size reach, const T* tile,
                  Size length, const Finish& finish) {
  for (; row + Rows <= rows; row += Rows) {
    const auto finish_block = [&](int i, Size at, Vector<T> sum) { finish(row + i, at, sum); };
    constexpr int kVectors = Rows == kBlockRows ? kBlockVectors : 4;  // keeps enough sums in flight
    multiply_rows<Rows, kVectors>(Strided<T>{matrix + row * depth, depth, 1},
                                  lesser(depth, row + Rows - 1 + reach), tile, length, 0, length,
                                  finish_block);
  }
  if constexpr (Rows > 1) {
    multiply_all<Rows / 2>(matrix, row, rows, depth, reach, tile, length, finish);
  }
}

void multiply(const double* matrix, Size rows, Size depth, const double* from, Size length,
              double* tile) {
  multiply_all(matrix, 0, rows, depth, depth, from, length,
               [=](Size row, Size at, Doubles sum) { store(tile + row * length + at, sum); });
}

template <class T>
void squared_norms(const T* matrix, Size rows, Size depth, const T* tile, Size length, T* out) {
  for (Size at = 0; at < length; at += kLanesOf<T>) store(out + at, Vector<T>{});
  multiply_all(matrix, 0, rows, depth, depth - rows + 1, tile, length,
               [=](Size, Size at, Vector<T> sum) { store(out + at, load(out + at) + sum * sum); });
}

void combine(const double* vector, Size depth, const float* tile, Size length, double* out) {
  multiply_rows<1, 8>(Strided<double>{vector, 0, 1}, depth, tile, length, 0, length,
                      [=](int, Size at, Doubles sum) { store(out + at, sum); });
}

// A block that overhangs a matrix repeats its last row, and drops those sums.
template <int Rows, int Columns, class T, class Stored>
void dots(const T* a, Size a_rows, const Stored* b, Size b_rows, Size length, double* out) {
  const bool is_symmetric = static_cast<const void*>(a) == b;
  for (Size row = 0; row < a_rows; row += Rows) {
    const Size columns = is_symmetric ? lesser(b_rows, row + Rows) : b_rows;
    for (Size column = 0; column < columns; column += Columns) {
      Vector<T> sums[Rows][Columns] = {};
      for (Size at = 0; at < length; at += kLanesOf<T>) {
        Vector<T> others[Columns];
        NNKLCPP_UNROLL
        for (int j = 0; j < Columns; ++j) {
          others[j] = load_as<T>(b + lesser(column + j, b_rows - 1) * length + at);
        }
        NNKLCPP_UNROLL
        for (int i = 0; i < Rows; ++i) {
          const Vector<T> own = load(a + lesser(row + i, a_rows - 1) * length + at);
          NNKLCPP_UNROLL
          for (int j = 0; j < Columns; ++j) sums[i][j] += own * others[j];
        }
      }
      NNKLCPP_UNROLL
      for (int i = 0; i < Rows; ++i) {
        NNKLCPP_UNROLL
        for (int j = 0; j < Columns; ++j) {
          if (row + i >= a_rows || column + j >= b_rows) continue;
          out[(row + i) * b_rows + column + j] += sum_lanes<T>(sums[i][j]);
        }
      }
    }
  }
}

// With few rows in `a`, a block is wider instead.
template <class T>
void all_dots(const T* a, Size a_rows, const T* b, Size b_rows, Size length, double* out) {
  if (a_rows > 2) return dots<kBlockRows, kBlockColumns>(a, a_rows, b, b_rows, length, out);
  dots<2, 4>(a, a_rows, b, b_rows, length, out);
}

void project(const double* vector, const float* tile, Size rows, Size length, double* out) {
  dots<1, 8>(vector, 1, tile, rows, length, out);
}

// ---- Cholesky's method ----

// Row by row, [A | I] becomes [U | V] with U'U = A: a row loses U[k][row] times each earlier row k.
template <int Rows = kBlockRows>
void eliminate(double* a, Size row, Size size, Size stride, double least, double* v) {
  constexpr Size kStep = kLanesOf<double>, kWidth = kBlockVectors * kStep;
  for (; row + Rows <= size; row += Rows) {
    if (row % 64 == 64 - Rows) check_interrupt();
    const auto subtract_from = [=](double* matrix) {
      return [=](int i, Size at, Doubles sum) {
        double* to = matrix + (row + i) * stride + at;
        store(to, load(to) - sum);
      };
    };
    const Size start = row / kStep * kStep, stop = (row + Rows + kStep - 1) / kStep * kStep;
    multiply_rows<Rows, kBlockVectors>(Strided<double>{a + row, 1, stride}, row, a, stride, start,
                                       stride, subtract_from(a));
    for (Size first = 0; first < row; first += kWidth) {  // V is zero above its diagonal
      multiply_rows<Rows, kBlockVectors>(Strided<double>{a + first * stride + row, 1, stride},
                                         row - first, v + first * stride, stride, first,
                                         lesser(first + kWidth, stop), subtract_from(v));
    }
    NNKLCPP_UNROLL
    for (int i = 0; i < Rows; ++i) {
      double factors[Rows], pivot = a[(row + i) * (stride + 1)];
      NNKLCPP_UNROLL
      for (int k = 0; k < i; ++k) {
        factors[k] = a[(row + k) * stride + row + i];
        pivot -= factors[k] * factors[k];
      }
      const double scale = 1 / __builtin_sqrt(pivot > least ? pivot : least);
      const auto finish = [&](double* block, Size first, Size last) {
        for (Size at = first; at < last; at += kStep) {
          Doubles rest = load(block + i * stride + at);
          NNKLCPP_UNROLL
          for (int k = 0; k < i; ++k) rest -= factors[k] * load(block + k * stride + at);
          store(block + i * stride + at, rest * scale);
        }
      };
      finish(a + row * stride, start, stride);
      finish(v + row * stride, 0, stop);
    }
  }
  if constexpr (Rows > 1) eliminate<Rows / 2>(a, row, size, stride, least, v);
}

void inverse_factor(double* a, Size size, Size stride, double least, double* v) {
  for (Size at = 0; at < size * stride; at += kLanesOf<double>) store(v + at, Doubles{});
  for (Size i = 0; i < size; ++i) v[i * stride + i] = 1;
  eliminate(a, 0, size, stride, least, v);
}

// ---- Functions of each value ----

constexpr double kLogTwo = 0.6931471805599453;

// Taylor's series of exp(r), from the term of degree `From`, over that term.
template <int Degree, int From = 0, class T, class V>
V exp_series(V r, T coefficient) {
  if constexpr (From == Degree) {
    return coefficient - V{};
  } else {
    return coefficient + r * exp_series<Degree, From + 1>(r, coefficient / (From + 1));
  }
}

// Adding 1.5 * 2^52 rounds to an integer, which then stands in the lowest bits.
template <int Degree = 12>
[[gnu::always_inline]] inline Doubles exp_of(Doubles x) {
  const Doubles shifted = x * (1 / kLogTwo) + 0x1.8p52, twos = shifted - 0x1.8p52;
  return exp_series<Degree>(x - twos * kLogTwo, 1.0) * (Doubles)(((Bits)shifted + 1023) << 52);
}

template <int Degree>
[[gnu::always_inline]] inline Floats exp_of(Floats x) {
  constexpr float kLog = kLogTwo;
  const Floats shifted = x * (1 / kLog) + 0x1.8p23f, twos = shifted - 0x1.8p23f;
  const auto power = ((Vector<std::uint32_t>)shifted + 127) << 23;
  return exp_series<Degree>(x - twos * kLog, 1.0f) * (Floats)power;
}

// With x = 2^e m and m near 1, log m is twice the artanh of (m - 1) / (m + 1).
Doubles log_of(Doubles x) {
  constexpr std::uint64_t kOne = 0x3ff0000000000000, kSqrtHalf = 0x3fe6a09e667f3bcd;
  const Bits biased = ((Bits)x + (kOne - kSqrtHalf)) >> 52;
  const Doubles m = (Doubles)((Bits)x + kOne - (biased << 52)), s = (m - 1) / (m + 1);
  const Doubles twos = (Doubles)(biased | 0x4330000000000000) - (0x1p52 + 1023);
  Doubles series{};
  NNKLCPP_UNROLL
  for (int power = 19; power > 0; power -= 2) series = series * (s * s) + 2.0 / power;
  return twos * kLogTwo + s * series;
}

void exp_each(double* values, Size length) {
  for (Size at = 0; at < length; at += kLanesOf<double>) {
    store(values + at, exp_of(clamp(load(values + at), -700.0, 700.0)));
  }
}

void log_each(double* values, Size length) {
  for (Size at = 0; at < length; at += kLanesOf<double>) {
    store(values + at, log_of(load(values + at)));
  }
}

Doubles largest(const double* tile, Size rows, Size length) {
  Doubles top = load(tile);
  for (Size row = 1; row < rows; ++row) {
    const Doubles value = load(tile + row * length);
    top = value > top ? value : top;
  }
  return top;
}

// Smaller shares would change no sum, and their products could be slow subnormal numbers.
template <int Degree>
[[gnu::always_inline]] inline Doubles share_of(Doubles log_share) {
  return exp_of<Degree>(clamp(log_share, -50.0, 0.0));
}

void softmax(double* tile, Size rows, Size length, const double* weights) {
  for (Size at = 0; at < length; at += kLanesOf<double>) {
    const Doubles top = largest(tile + at, rows, length);
    Doubles sum{};
    for (Size row = 0; row < rows; ++row) {
      const Doubles share = share_of<6>(load(tile + row * length + at) - top);
      store(tile + row * length + at, share);
      sum += share;
    }
    const Doubles factor = load(weights + at) / sum;
    for (Size row = 0; row < rows; ++row) {
      store(tile + row * length + at, load(tile + row * length + at) * factor);
    }
  }
}

void log_mixture(const double* peaks, double* tile, Size rows, Size length) {
  for (Size row = 0; row < rows; ++row) {
    double* own = tile + row * length;
    for (Size at = 0; at < length; at += kLanesOf<double>)
      store(own + at, peaks[row] - 0.5 * load(own + at));
  }
  for (Size at = 0; rows > 1 && at < length; at += kLanesOf<double>) {
    const Doubles top = largest(tile + at, rows, length);
    Doubles sum{};
    for (Size row = 0; row < rows; ++row) sum += share_of<9>(load(tile + row * length + at) - top);
    store(tile + at, top + log_of(sum));
  }
}

void residuals(const float* logits, const float* labels, Size count, float* out) {
  const auto residual = [](Floats logit, Floats label) {
    const Floats sign = 2 * label - 1;
    return sign / (1 + exp_of<5>(clamp(sign * logit, -30.0f, 30.0f)));
  };
  Size at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    store(out + at, residual(load(logits + at), load(labels + at)));
  }
  for (; at < count; ++at) out[at] = residual(broadcast(logits[at]), broadcast(labels[at]))[0];
}

void rank_among(const double* pivots, Size count, double* values, Size length) {
  for (Size at = 0; at < length; at += kLanesOf<double>) {
    const Doubles value = load(values + at);
    Vector<std::int64_t> rank{};  // A comparison that holds gives -1.
    for (Size i = 0; i < count; ++i) rank += (value < pivots[i]) - (value > pivots[i]);
    const Doubles exact = (Doubles)(rank + 0x4338000000000000) - 0x1.8p52;  // as in exp_of
    store(values + at, value == value ? exact : value);
  }
}

template <class T>
void multiply_each(const T* a, const T* b, Size length, T* out) {
  for (Size at = 0; at < length; at += kLanesOf<T>) store(out + at, load(a + at) * load(b + at));
}

void monomials(const double* tile, Size rows, Size length, double* out) {
  for (Size i = 0; i < rows; ++i) {
    for (Size j = 0; j <= i; ++j, out += length) {
      multiply_each(tile + i * length, tile + j * length, length, out);
    }
  }
}

void scale(const float* tile, Size rows, Size length, const float* factors, float* out) {
  for (Size at = 0; at < rows * length; at += length) {
    multiply_each(tile + at, factors, length, out + at);
  }
}

// ---- The regression's features ----

// Curve i mixes 1, the score s, and cos(k t) for k from 2 to i + 1, where t runs from 0 to pi as s
// does from -3 to 3. The cosines follow from the first by Chebyshev's recurrence.
void curves(const Basis& basis, const float* scores, Size count, float* out) {
  for (Size at = 0; at < count; at += kLanesOf<float>) {
    const Floats score = load(scores + at), x = clamp(score, -3.0f, 3.0f) * 0.5235987756f;
    Floats series = 1.0f - Floats{};  // of sin(x) / x
    NNKLCPP_UNROLL
    for (int n = 12; n > 0; n -= 2) series = 1.0f - series * (x * x * (1.0f / (n * (n + 1))));
    Floats waves[kMaxOrders + 1];
    waves[0] = 1.0f - Floats{}, waves[1] = -x * series;
    NNKLCPP_UNROLL
    for (int k = 2; k <= kMaxOrders; ++k) waves[k] = 2 * waves[1] * waves[k - 1] - waves[k - 2];
    waves[1] = score;
    NNKLCPP_UNROLL
    for (int i = 0; i < kMaxOrders; ++i) {
      if (i == basis.orders) break;
      Floats sum{};
      NNKLCPP_UNROLL
      for (int k = (i + 1) % 2; k <= i + 1; k += 2) {  // A curve is either odd or even.
        sum += basis.curves[i * (kMaxOrders + 1) + k] * waves[k];
      }
      store(out + i * count + at, sum);
    }
  }
}

void features(const Basis& basis, const float* scores, Size length, float* out) {
  curves(basis, scores, basis.dim * length, out);
  out += basis.orders * basis.dim * length;
  for (Size i = 0; i < basis.products; ++i, out += length) {
    const Size first = basis.pairs[i], second = basis.pairs[basis.products + i];
    multiply_each(scores + first * length, scores + second * length, length, out);
  }
}

}  // namespace

extern const DenseKernels kDense{
    .multiply = multiply,
    .dots = all_dots<double>,
    .float_dots = all_dots<float>,
    .squared_norms = squared_norms<double>,
    .float_squared_norms = squared_norms<float>,
    .combine = combine,
    .project = project,
    .inverse_factor = inverse_factor,
    .exp = exp_each,
    .log = log_each,
    .residuals = residuals,
    .rank_among = rank_among,
    .softmax = softmax,
    .log_mixture = log_mixture,
    .monomials = monomials,
    .scale = scale,
    .features = features,
};

}  // namespace nnkl::NNKLCPP_ISA
