#ifdef _OPENMP
#include <omp.h>
#endif

#include "bindings/bindings.hpp"
#include "parallel.hpp"

// threadpoolctl tells this library from others named _core by this symbol.
extern "C" [[gnu::visibility("default")]] void nnklcpp_core() {}

PYBIND11_MODULE(_core, module) {
  using namespace nnkl;
  make_openmp_fork_safe();
  py::dtype::of<double>();  // loads NumPy's interface now, under a lock that a fork could copy
#ifdef _OPENMP
  module.attr("has_openmp") = true;
  module.def("max_threads", [] { return std::min(omp_get_max_threads(), omp_get_thread_limit()); });
  module.def("core_count", &omp_get_num_procs);
#else
  module.attr("has_openmp") = false;
  module.def("max_threads", [] { return 1; });
  module.def("core_count", [] { return 1; });
#endif
  bind_search(module);
  bind_preprocess(module);
  bind_model(module);
  bind_permutation(module);
  bind_densities(module);
  bind_ratio(module);
  bind_information(module);
  bind_learners(module);
  bind_selection(module);
  bind_estimate(module);
  bind_batch(module);
  bind_changes(module);
  bind_subgroups(module);
}
