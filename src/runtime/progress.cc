#include "runtime/progress.h"

#include <algorithm>
#include <thread>

namespace foothill {

void Progress::Advance() {
  if (++value_ < lowest_awaited_) return;
  const std::scoped_lock lock(mutex_);
  lowest_awaited_ = UINT64_MAX;
  reached_.notify_all();
}

// Yielding leaves the core to any thread that has work.
bool Progress::PollFor(uint64_t target, const std::stop_token& stop) const {
  if (value_ >= target) return true;
  const auto end = Clock::now() + std::chrono::microseconds(100);
  do {
    std::this_thread::yield();
    if (value_ >= target) return true;
  } while (!stop.stop_requested() && Clock::now() < end);
  return false;
}

bool Progress::SleepUntil(uint64_t target, Deadline deadline, const std::stop_token& stop) const {
  const auto reached = [&] {
    lowest_awaited_ = std::min(lowest_awaited_.load(), target);  // first, so that Advance sees it or is seen
    return value_ >= target;
  };
  std::unique_lock lock(mutex_);
  return deadline ? reached_.wait_until(lock, stop, *deadline, reached) : reached_.wait(lock, stop, reached);
}

}  // namespace foothill
