#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>

namespace foothill {

using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;  // none never expires

// A count that only grows, and that threads wait for. A step takes no lock unless it ends someone's sleep.
class alignas(64) Progress {
 public:
  uint64_t value() const { return value_; }
  void Advance();

  // Each returns whether the count has reached `target`. Waking a thread can take ten times as long as a small operator
  // does, so WaitFor polls for a moment before it sleeps.
  bool PollFor(uint64_t target, const std::stop_token& stop = {}) const;
  bool SleepUntil(uint64_t target, Deadline deadline = {}, const std::stop_token& stop = {}) const;
  bool WaitFor(uint64_t target, Deadline deadline = {}, const std::stop_token& stop = {}) const {
    return PollFor(target, stop) || SleepUntil(target, deadline, stop);
  }

 private:
  std::atomic<uint64_t> value_ = 0;
  mutable std::atomic<uint64_t> lowest_awaited_ = UINT64_MAX;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any reached_;
};

}  // namespace foothill
