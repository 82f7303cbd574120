// The host's side of tile/alarm.h.
#pragma once

#include <cuda_runtime.h>

#include <limits>
#include <memory>
#include <mutex>

#include "backend/cuda/tile/alarm.h"

namespace foothill::cuda {

// Holds the first failure that has not been reported. Any thread may use it.
class FailureLog {
 public:
  // The log of all callers' streams on a GPU. It is never freed, so a captured graph can write to it at any replay.
  static FailureLog& OfCallers(int gpu);

  // For a kernel that is about to be launched on the current GPU.
  Alarm Arm(std::string_view message, std::string_view name = {});

  // How many alarms there have been.
  uint64_t launches();

  // Throws Fault::kKernelFailed, once, if one of the first so many alarms has been raised. It waits for nothing.
  void Report(std::string_view preface = {}, uint64_t launches = std::numeric_limits<uint64_t>::max());

 private:
  std::mutex mutex_;
  uint64_t launches_ = 0;
  std::unique_ptr<FailureRecord, decltype(&cudaFreeHost)> record_{nullptr, cudaFreeHost};
};

}  // namespace foothill::cuda
