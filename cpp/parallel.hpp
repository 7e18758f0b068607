#pragma once

#include <algorithm>
#include <atomic>
#include <exception>

#include "rows.hpp"

namespace nnkl {

// Keeps a forked child from hanging in its first parallel region. Call once.
void make_openmp_fork_safe();

// Throws if the user has pressed Ctrl-C. It costs a look at the clock, and any thread may call it.
// parallel_for does so between items, so only an item that takes long needs to.
void check_interrupt();

// What check_interrupt calls on this thread, if anything. The bindings set it.
extern thread_local void (*interrupt_handler)();

// Calls body(item, workspace) for each item in [0, count), with one Workspace per thread.
// An exception may not leave an OpenMP region, so the first one is rethrown after it.
template <class Workspace, class Body>
void parallel_for(Int count, int threads, const Body& body) {
  std::atomic<Int> next = 0;
  const auto take_items = [&] {
    Workspace workspace;
    for (Int item = next++; item < count; item = next++) {
      check_interrupt();
      body(item, workspace);
    }
  };
  const int team = static_cast<int>(std::min<Int>(threads, count));
  if (team <= 1) return take_items();  // OpenMP would allocate a team even for one thread.
  std::exception_ptr failure;
#pragma omp parallel num_threads(team)
  try {
    take_items();
  } catch (...) {
    next = count;
#pragma omp critical(nnkl_failure)
    if (!failure) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

// The same for a body(item) that needs no workspace.
template <class Body>
void parallel_for(Int count, int threads, const Body& body) {
  struct Nothing {};
  parallel_for<Nothing>(count, threads, [&](Int item, Nothing&) { body(item); });
}

// Calls body(first, size, workspace) on even tiles of [0, count), each of at most `most` items.
template <class Workspace, class Body>
void parallel_tiles(Int count, Int most, int threads, const Body& body) {
  const Int tiles = std::min(count, round_up(ceil_div(count, most), std::max(threads, 1)));
  parallel_for<Workspace>(tiles, threads, [&](Int tile, Workspace& workspace) {
    const Int first = count * tile / tiles;
    body(first, count * (tile + 1) / tiles - first, workspace);
  });
}

}  // namespace nnkl
