#include <omp.h>

#include "bindings/bindings.hpp"
#include "parallel.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace nnkl;
  make_openmp_fork_safe();
  module.def("max_threads", &omp_get_max_threads);
  module.def("core_count", &omp_get_num_procs);
  bind_search(module);
  bind_model(module);
  bind_permutation(module);
  bind_fits(module);
  bind_selection(module);
  bind_estimate(module);
  bind_batch(module);
  bind_windows(module);
}
