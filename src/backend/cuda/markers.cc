#include "backend/cuda/markers.h"

#include <utility>

namespace foothill::cuda {

CudaMarker::CudaMarker(const GpuStream& stream, unsigned flags) {
  UseGpu(stream.gpu);
  cudaEvent_t event = nullptr;
  Check(cudaEventCreateWithFlags(&event, flags), "create an event");
  event_.reset(event);
  Check(cudaEventRecord(event, stream.handle), "record an event");
}

void CudaMarker::Wait() const { Check(cudaEventSynchronize(event()), "finish the work"); }

Milliseconds CudaMarker::Since(const Marker& start) const {
  float time = 0;
  Check(cudaEventElapsedTime(&time, static_cast<const CudaMarker&>(start).event(), event()), "time these events");
  return Milliseconds(time);
}

void Completions::Add(const GpuStream& stream, Callback then) {
  Pending pending{nullptr, nullptr, std::move(then), stream.failures->launches()};
  try {
    pending.marker = std::make_unique<CudaMarker>(stream, CudaMarker::kForWaiting);
  } catch (const Error&) {
    pending.failure = std::current_exception();
  }
  if (!watcher_.joinable()) {
    watcher_ = std::jthread([this, stream](const std::stop_token& stop) { Watch(stop, stream); });
  }
  const std::scoped_lock lock(mutex_);
  pending_.push_back(std::move(pending));
  added_.notify_one();
}

void Completions::Watch(const std::stop_token& stop, const GpuStream& stream) {
  std::unique_lock lock(mutex_);
  while (added_.wait(lock, stop, [this] { return !pending_.empty(); })) {
    Pending pending = std::move(pending_.front());
    pending_.pop_front();
    lock.unlock();
    try {
      UseGpu(stream.gpu);
      if (pending.marker) pending.marker->Wait();
      stream.failures->Report({}, pending.launches);
    } catch (const Error&) {
      pending.failure = std::current_exception();
    }
    pending.marker.reset();
    pending.then(pending.failure);
    lock.lock();
  }
}

}  // namespace foothill::cuda
