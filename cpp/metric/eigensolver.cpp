// The solver is given each matrix in tridiagonal form. At the sizes met here, Eigen's own reduction
// spends as long setting up its matrix products as the solver needs for the eigenvalues.
#include "metric/eigensolver.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

#include "fixed_dim.hpp"

namespace nnkl {
namespace {

// Householder's reduction. Reflector k is I - tau v v'; v is left in row k, right of the diagonal.
void reduce(auto dim, double* __restrict matrix, double* __restrict diagonal,
            double* __restrict subdiagonal, double* __restrict taus, double* __restrict w) {
  for (Int k = 0; k < dim - 1; ++k) {
    double* v = matrix + k * dim;
    diagonal[k] = v[k];
    subdiagonal[k] = v[k + 1];
    taus[k] = 0;
    double tail = 0;
    for (Int j = k + 2; j < dim; ++j) tail += v[j] * v[j];
    if (tail < 1e-200) continue;
    const double norm = std::copysign(std::sqrt(tail + v[k + 1] * v[k + 1]), v[k + 1]);
    subdiagonal[k] = -norm;
    v[k + 1] += norm;
    const double tau = taus[k] = 1 / (norm * v[k + 1]);

    for (Int j = k + 1; j < dim; ++j) w[j] = 0;
    for (Int i = k + 1; i < dim; ++i) {
      for (Int j = k + 1; j < dim; ++j) w[j] += v[i] * matrix[i * dim + j];
    }
    double overlap = 0;
    for (Int j = k + 1; j < dim; ++j) overlap += v[j] * w[j];
    for (Int j = k + 1; j < dim; ++j) w[j] = tau * (w[j] - 0.5 * tau * overlap * v[j]);
    for (Int i = k + 1; i < dim; ++i) {
      const double v_i = v[i], w_i = w[i];
      for (Int j = k + 1; j < dim; ++j) matrix[i * dim + j] -= v_i * w[j] + w_i * v[j];
    }
  }
  diagonal[dim - 1] = matrix[dim * dim - 1];
}

// Applies the reflectors to the columns of `vectors`, a row-major matrix.
void reflect_back(auto dim, const double* __restrict reflectors, const double* __restrict taus,
                  double* __restrict vectors, double* __restrict w) {
  for (Int k = dim - 3; k >= 0; --k) {
    const double* v = reflectors + k * dim;
    for (Int j = 0; j < dim; ++j) w[j] = v[k + 1] * vectors[(k + 1) * dim + j];
    for (Int i = k + 2; i < dim; ++i) {
      for (Int j = 0; j < dim; ++j) w[j] += v[i] * vectors[i * dim + j];
    }
    for (Int i = k + 1; i < dim; ++i) {
      const double factor = taus[k] * v[i];
      for (Int j = 0; j < dim; ++j) vectors[i * dim + j] -= factor * w[j];
    }
  }
}

void transpose(auto dim, const double* __restrict from, double* __restrict to) {
  for (Int i = 0; i < dim; ++i) {
    for (Int j = 0; j < dim; ++j) to[j * dim + i] = from[i * dim + j];
  }
}

}  // namespace

struct Eigensolver::State {
  explicit State(Int dim)
      : solver(dim), diagonal(dim), subdiagonal(dim - 1), taus(dim), work(dim), rows(dim, dim) {}

  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  Eigen::VectorXd diagonal, subdiagonal, taus, work;
  Eigen::MatrixXd rows;
};

Eigensolver::Eigensolver(Int dim) : state_(std::make_unique<State>(dim)) {}
Eigensolver::~Eigensolver() = default;

bool Eigensolver::solve(double* matrix, double* values, double* vectors) {
  State& s = *state_;
  const bool is_scaled = with_fixed_dim(s.diagonal.size(), [&](auto dim) {
    // The solver's test of convergence expects entries of about 1.
    const double largest = Eigen::Map<Eigen::ArrayXd>(matrix, dim * dim).abs().maxCoeff();
    if (!std::isnormal(largest)) return false;
    const double scale = 1 / largest;
    for (Int i = 0; i < dim * dim; ++i) matrix[i] *= scale;
    reduce(dim, matrix, s.diagonal.data(), s.subdiagonal.data(), s.taus.data(), s.work.data());
    return true;
  });
  if (!is_scaled) return false;
  if (s.solver.computeFromTridiagonal(s.diagonal, s.subdiagonal).info() != Eigen::Success)
    return false;
  with_fixed_dim(s.diagonal.size(), [&](auto dim) {
    for (Int i = 0; i < dim; ++i) values[i] = s.solver.eigenvalues()[i];
    transpose(dim, s.solver.eigenvectors().data(), s.rows.data());
    reflect_back(dim, matrix, s.taus.data(), s.rows.data(), s.work.data());
    transpose(dim, s.rows.data(), vectors);
  });
  return true;
}

}  // namespace nnkl
