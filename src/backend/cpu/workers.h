#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>

#include "backend/backend.h"
#include "core/function_ref.h"

namespace foothill::cpu {

// One caller's share of the thread pool that all virtual devices use.
class Workers {
 public:
  // At most `threads` at a time, the caller included; 0 for the whole pool.
  Workers(int threads, std::stop_token stop, ThreadTeam team = nullptr);

  int threads() const { return threads_; }

  // Calls body(0) to body(count - 1), each on the next free thread and in that order, so long items should come
  // first. An item must never wait for another. Throws what an item threw, or Fault::kCancelled once stopped.
  void ParallelFor(int64_t count, FunctionRef<void(int64_t)> body) const;

  // The same, for a body that prefetches. Near its end it may call `next`, which reserves the item that its thread
  // will take next. Near the end of all items there is none, since an idle thread would do it sooner.
  using NextItem = FunctionRef<std::optional<int64_t>()>;
  void ParallelForLookingAhead(int64_t count, FunctionRef<void(int64_t, NextItem next)> body) const;

  // For an item that may run for long: throws Fault::kCancelled if the loop that runs it has been stopped.
  static void LeaveItemIfStopped();

 private:
  int threads_ = 1;
  std::stop_token stop_;
  ThreadTeam team_;
};

}  // namespace foothill::cpu
