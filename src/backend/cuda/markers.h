// Points in a stream, as CUDA events.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "backend/backend.h"
#include "backend/cuda/gpu_stream.h"

namespace foothill::cuda {

class CudaMarker final : public Marker {
 public:
  // A thread then sleeps in Wait. By default it would spin on a core for as long as the GPU works.
  static constexpr unsigned kForWaiting = cudaEventDisableTiming | cudaEventBlockingSync;

  // Marks the stream's work so far. `flags` are those of cudaEventCreateWithFlags.
  CudaMarker(const GpuStream& stream, unsigned flags);

  void Wait() const;
  Milliseconds Since(const Marker& start) const override;
  cudaEvent_t event() const { return event_.get(); }

 private:
  std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, decltype(&cudaEventDestroy)> event_{nullptr, cudaEventDestroy};
};

// Queue::WhenDone for one stream. A thread does the waiting: a CUDA host function would stall the stream, and could not
// free memory.
class Completions {
 public:
  using Callback = std::function<void(const std::exception_ptr&)>;

  void Add(const GpuStream& stream, Callback then);

 private:
  struct Pending {
    std::unique_ptr<CudaMarker> marker;
    std::exception_ptr failure;  // if there is no marker
    Callback then;
    uint64_t launches;  // a later launch may fail before this one is reported
  };

  void Watch(const std::stop_token& stop, const GpuStream& stream);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Pending> pending_;
  std::jthread watcher_;  // starts with the first callback, and makes them all before it ends
};

}  // namespace foothill::cuda
