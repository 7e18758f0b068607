#pragma once

#include <pybind11/pybind11.h>

#include <chrono>

namespace nnkl {

// Lets other Python threads run while it lives, and lets Ctrl-C reach check_interrupt.
//
// Every binding uses this, and none pybind11's own guard, which aborts the process when a daemon
// thread comes back from the core while the interpreter exits.
class ReleasedGil {
 public:
  ReleasedGil();
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  static void raise_pending_signal();

  const ReleasedGil* outer_;  // a signal's handler may itself call the core
  void (*outer_handler_)();
  PyThreadState* state_;
  mutable std::chrono::steady_clock::time_point next_check_;
};

}  // namespace nnkl
