#include "core/process.h"

#include <pthread.h>

#include <atomic>

namespace foothill {

bool IsForkedChild() {
  static std::atomic<bool> forked = false;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return forked.load(std::memory_order_relaxed);
}

}  // namespace foothill
