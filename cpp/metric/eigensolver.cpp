#include "metric/eigensolver.hpp"

#include <Eigen/Eigenvalues>

namespace nnkl {
namespace {

template <int Size>
class SizedEigensolver final : public Eigensolver {
 public:
  explicit SizedEigensolver(Int dim) : dim_(dim), solver_(dim) {}

  bool solve(const double* matrix, double* values, double* vectors) override {
    solver_.compute(Eigen::Map<const Matrix>(matrix, dim_, dim_));
    std::copy_n(solver_.eigenvalues().data(), dim_, values);
    std::copy_n(solver_.eigenvectors().data(), dim_ * dim_, vectors);
    return solver_.info() == Eigen::Success;
  }

 private:
  using Matrix = Eigen::Matrix<double, Size, Size>;

  Int dim_;
  Eigen::SelfAdjointEigenSolver<Matrix> solver_;
};

}  // namespace

std::unique_ptr<Eigensolver> make_eigensolver(Int dim) {
  if (dim == 3) return std::make_unique<SizedEigensolver<3>>(dim);
  return std::make_unique<SizedEigensolver<Eigen::Dynamic>>(dim);
}

}  // namespace nnkl
