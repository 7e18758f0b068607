// The solver is given each matrix in tridiagonal form. At the sizes met here, Eigen's own reduction
// spends as long setting up its matrix products as the solver needs for the eigenvalues.
#include "metric/eigensolver.hpp"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <utility>

#include "metric/householder_kernel.hpp"
#include "models/tiles.hpp"
#include "simd/dispatch.hpp"

namespace nnkl {
namespace {

using Solver = Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>;
using Flat = Eigen::Map<Eigen::VectorXd>;
using ConstFlat = Eigen::Map<const Eigen::VectorXd>;

// One slot's `size` entries in an array of HouseholderArrays.
auto lane(double* array, Int slot, Int size) {
  using Strided = Eigen::Map<Eigen::VectorXd, Eigen::Unaligned, Eigen::InnerStride<>>;
  return Strided(array + slot, size, Eigen::InnerStride<>(Eigensolver::slots()));
}

}  // namespace

struct Eigensolver::State {
  explicit State(Int dim) : solver(dim), diagonal(dim), subdiagonal(dim - 1), is_sound(slots()) {
    const Int row = dim * slots(), size = (2 * dim + 4) * row;
    arrays.dim = dim;
    arrays.matrix = memory.take(size);
    arrays.vectors = arrays.matrix + dim * row;
    arrays.taus = arrays.vectors + dim * row;
    arrays.diagonal = arrays.taus + row;
    arrays.subdiagonal = arrays.diagonal + row;
    arrays.spare = arrays.subdiagonal + row;
    std::fill_n(arrays.matrix, size, 0.0);
  }

  Solver solver;
  Eigen::VectorXd diagonal, subdiagonal;
  std::vector<char> is_sound;
  Scratch<double> memory;
  HouseholderArrays arrays;
};

Eigensolver::Eigensolver(Int dim) : state_(std::make_unique<State>(dim)) {}
Eigensolver::~Eigensolver() = default;

Int Eigensolver::slots() { return simd().householder->lanes; }

void Eigensolver::put(Int slot, const double* matrix) {
  const HouseholderArrays& arrays = state_->arrays;
  const ConstFlat entries(matrix, arrays.dim * arrays.dim);
  // The solver's test of convergence expects entries of about 1.
  const double largest = entries.cwiseAbs().maxCoeff();
  state_->is_sound[slot] = std::isnormal(largest);
  lane(arrays.matrix, slot, entries.size()) = entries * (1 / largest);
}

void Eigensolver::solve() {
  auto& [solver, diagonal, subdiagonal, is_sound, memory, arrays] = *state_;
  const Int dim = arrays.dim;
  simd().householder->reduce(arrays);
  for (Int slot = 0; slot < std::ssize(is_sound); ++slot) {
    if (!is_sound[slot]) continue;
    diagonal = lane(arrays.diagonal, slot, dim);
    subdiagonal = lane(arrays.subdiagonal, slot, dim - 1);
    is_sound[slot] = solver.computeFromTridiagonal(diagonal, subdiagonal).info() == Eigen::Success;
    lane(arrays.diagonal, slot, dim) = solver.eigenvalues();
    lane(arrays.vectors, slot, dim * dim) = ConstFlat(solver.eigenvectors().data(), dim * dim);
  }
  simd().householder->reflect_back(arrays);
}

bool Eigensolver::take(Int slot, double* values, double* vectors) {
  const HouseholderArrays& arrays = state_->arrays;
  const Int dim = arrays.dim;
  Flat(values, dim) = lane(arrays.diagonal, slot, dim);
  Flat(vectors, dim * dim) = lane(arrays.vectors, slot, dim * dim);
  return std::exchange(state_->is_sound[slot], false);
}

bool solve_eigenproblem(Int dim, const double* matrix, double* values, double* vectors) {
  const Solver solver(Eigen::Map<const Eigen::MatrixXd>(matrix, dim, dim));
  Flat(values, dim) = solver.eigenvalues();
  Eigen::Map<Eigen::MatrixXd>(vectors, dim, dim) = solver.eigenvectors();
  // Eigen reports success for any matrix of one entry.
  return solver.info() == Eigen::Success && solver.eigenvalues().allFinite();
}

}  // namespace nnkl
