#include "backend/cuda/failure_log.h"

#include <atomic>
#include <vector>

#include "backend/cuda/gpu_stream.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

// The first alarm may be armed while a graph is being captured, when only a relaxed thread may allocate.
FailureRecord* NewFailureRecord() {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  void* memory = nullptr;
  const cudaError_t status = cudaHostAlloc(&memory, sizeof(FailureRecord), cudaHostAllocPortable);
  cudaThreadExchangeStreamCaptureMode(&mode);
  Check(status, "allocate the record of failures");
  return new (memory) FailureRecord{};
}

}  // namespace

FailureLog& FailureLog::OfCallers(int gpu) {
  static auto& logs = *new std::vector<FailureLog>(GpuCount());
  return logs[gpu];
}

Alarm FailureLog::Arm(std::string_view message, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  if (!record_) record_.reset(NewFailureRecord());
  return {record_.get(), launches_++, message, name};
}

uint64_t FailureLog::launches() {
  const std::scoped_lock lock(mutex_);
  return launches_;
}

void FailureLog::Report(std::string_view preface, uint64_t launches) {
  const std::scoped_lock lock(mutex_);
  if (!record_ || std::atomic_ref(record_->written) == 0 || record_->alarm.launch >= launches) return;
  const Alarm alarm = record_->alarm;
  const auto [first, second, third, fourth] = record_->numbers;
  std::atomic_ref(record_->written) = 0;
  std::atomic_ref(record_->claimed) = 0;
  Fail(Fault::kKernelFailed, "{}{}", preface,
       fmt::format(fmt::runtime(alarm.message), first, second, third, fourth, fmt::arg("name", alarm.name)));
}

}  // namespace foothill::cuda
