#include "parallel.hpp"

#ifdef NNKLCPP_HAS_OMP_PAUSE
#include <omp.h>
#include <pthread.h>
#endif

namespace nnkl {

thread_local void (*interrupt_handler)() = nullptr;

void check_interrupt() {
  if (interrupt_handler) interrupt_handler();
}

void make_openmp_fork_safe() {
#ifdef NNKLCPP_HAS_OMP_PAUSE
  // The child inherits libgomp's record of a thread pool but not its threads, so retire them
  // first. A hard pause would abort LLVM's runtime.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
}

}  // namespace nnkl
