// Python runs signal handlers only on the main thread, and they may do anything, so they cannot run inside a kernel.
// The main thread therefore gives its long calls to a deputy, and stays free for Ctrl-C.
#pragma once

#include <unistd.h>

#include <condition_variable>
#include <future>
#include <mutex>

#include "core/function_ref.h"

namespace foothill::python {

// One lasting thread, because kernels keep their scratch memory by thread.
class Deputy {
 public:
  // Null on any thread but the main one, in a signal handler that interrupted a job, and if no thread can be started.
  static Deputy* IfFree();

  // Starts `job`, calls `meanwhile` with its future, waits for the job, and throws what `meanwhile` or else the
  // job threw.
  void Run(std::packaged_task<void()> job, FunctionRef<void(const std::future<void>&)> meanwhile);

 private:
  void Serve();

  const pid_t process_ = getpid();
  bool busy_ = false;  // the main thread's alone

  std::mutex mutex_;
  std::condition_variable posted_;
  std::packaged_task<void()> job_;
};

}  // namespace foothill::python
