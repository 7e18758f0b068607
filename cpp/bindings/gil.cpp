#include "bindings/gil.hpp"

#include <unistd.h>

#include <exception>
#include <utility>

#include "parallel.hpp"

namespace nnkl {
namespace {

using Clock = std::chrono::steady_clock;

// Taking the GIL may mean waiting 5 ms for a busy thread, so signals are looked at seldom.
constexpr std::chrono::milliseconds kBetweenChecks{200};

thread_local const ReleasedGil* innermost = nullptr;

// Older Pythons end a thread that asks for the GIL during shutdown with pthread_exit. That unwinds
// the stack, which would free Python objects without the GIL and abort in the first destructor.
// The thread sleeps here instead until the process is gone, as it does from Python 3.14 on.
// Inlined into a noexcept function, the guard could be dropped in favour of std::terminate.
[[gnu::noinline]] void take_gil(PyThreadState* state) {
  struct SleepIfUnwound {
    bool unwound = true;
    ~SleepIfUnwound() {
      while (unwound) pause();
    }
  } guard;
  PyEval_RestoreThread(state);
  guard.unwound = false;
}

}  // namespace

ReleasedGil::ReleasedGil()
    : outer_(std::exchange(innermost, this)),
      outer_handler_(std::exchange(interrupt_handler, raise_pending_signal)),
      state_(PyEval_SaveThread()),
      next_check_(Clock::now() + kBetweenChecks) {}

ReleasedGil::~ReleasedGil() {
  innermost = outer_;
  interrupt_handler = outer_handler_;
  take_gil(state_);
}

void ReleasedGil::raise_pending_signal() {
  const ReleasedGil& self = *innermost;
  if (Clock::now() < self.next_check_) return;
  interrupt_handler = nullptr;  // while this thread holds the GIL
  take_gil(self.state_);
  std::exception_ptr raised;
  if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(pybind11::error_already_set());
  PyEval_SaveThread();
  interrupt_handler = raise_pending_signal;
  self.next_check_ = Clock::now() + kBetweenChecks;
  if (raised) std::rethrow_exception(raised);
}

}  // namespace nnkl
