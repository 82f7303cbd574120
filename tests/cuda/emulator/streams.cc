#include <chrono>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>

#include "emulator/gpus.h"

struct CUstream_st {
  struct Operation {
    int user;
    std::function<void()> work;
  };

  void RunUntil(uint64_t count) {
    while (done < count) {
      const Operation operation = std::move(waiting.front());
      waiting.pop_front();
      emulator::OpenMemoryTo(operation.user);
      operation.work();
      ++done;
    }
    emulator::OpenMemoryTo(emulator::kHost);
  }

  uint64_t added() const { return done + waiting.size(); }

  int gpu = emulator::CurrentGpu();
  std::deque<Operation> waiting;
  uint64_t done = 0;
};

struct CUevent_st {
  using Time = std::optional<std::chrono::steady_clock::time_point>;

  bool timed = false;
  bool blocking = false;
  int gpu = 0;
  std::shared_ptr<CUstream_st> stream = nullptr;
  uint64_t place = 0;
  std::shared_ptr<Time> time = nullptr;
};

namespace emulator {
namespace {

auto& streams = *new std::map<cudaStream_t, std::shared_ptr<CUstream_st>>;
auto& shared_limits = *new std::map<std::pair<int, const void*>, size_t>;  // by GPU and kernel

void CheckCurrent(cudaStream_t stream) {
  if (stream->gpu != CurrentGpu()) Misuse("the stream's GPU is not the current one");
}

}  // namespace

std::mutex& GpuMutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

void AddToStream(cudaStream_t stream, int user, std::function<void()> work) {
  if (IsCaptured(stream)) return AddToCapture(stream, user, std::move(work));
  stream->waiting.push_back({user, std::move(work)});
}

void RunStream(cudaStream_t stream) {
  if (IsCaptured(stream)) Misuse("a wait for a stream that is being captured");
  CheckSafeDuringCaptures("a wait during a capture");
  stream->RunUntil(stream->added());
}

void RunAllStreams() {
  for (const auto& entry : streams) RunStream(entry.first);
}

void AllowSharedMemory(const void* kernel, int bytes) {
  if (bytes > 227 << 10) Misuse("more shared memory than a block can have");
  const std::scoped_lock lock(GpuMutex());
  shared_limits[{CurrentGpu(), kernel}] = bytes;
}

void LaunchKernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread) {
  if (config.gridDim.x == 0 || config.gridDim.x > std::numeric_limits<int32_t>::max()) Misuse("a bad number of blocks");
  if (const std::scoped_lock lock(GpuMutex());
      config.dynamicSmemBytes > std::max<size_t>(48 << 10, shared_limits[{CurrentGpu(), kernel}])) {
    Misuse("more shared memory than cudaFuncSetAttribute allowed");
  }
  Enqueue(config.stream, [config, thread = std::move(thread)] {
    RunGrid(config.gridDim.x, config.blockDim.x, config.dynamicSmemBytes, thread);
  });
}

void Enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::scoped_lock lock(GpuMutex());
  CheckCurrent(stream);
  AddToStream(stream, stream->gpu, std::move(work));
}

uint64_t OperationsDone(cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  return stream->done;
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::scoped_lock lock(GpuMutex());
  const auto created = std::make_shared<CUstream_st>();
  *stream = created.get();
  streams[*stream] = created;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  RunStream(stream);
  streams.erase(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  RunStream(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const std::scoped_lock lock(GpuMutex());
  if (IsCaptured(stream)) Misuse("an event on a stream that is being captured");
  AddToStream(stream, kHost, [mark = *event] { mark.stream->RunUntil(mark.place); });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{.timed = (flags & cudaEventDisableTiming) == 0,
                          .blocking = (flags & cudaEventBlockingSync) != 0,
                          .gpu = CurrentGpu()};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  if (event->gpu != stream->gpu) Misuse("an event is recorded on another GPU's stream");
  if (IsCaptured(stream)) Misuse("an event on a stream that is being captured");
  event->time = std::make_shared<CUevent_st::Time>();
  AddToStream(stream, kHost, [time = event->time] { *time = std::chrono::steady_clock::now(); });
  event->stream = streams.at(stream);
  event->place = stream->added();
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::scoped_lock lock(GpuMutex());
  if (!event->blocking) Misuse("a wait for an event without cudaEventBlockingSync would spin on a core");
  CheckSafeDuringCaptures("a wait during a capture");
  event->stream->RunUntil(event->place);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const std::scoped_lock lock(GpuMutex());
  const CUevent_st::Time from = *start->time;
  const CUevent_st::Time to = *end->time;
  if (!from || !to) Misuse("an event is timed before it is reached");
  if (!start->timed || !end->timed || start->gpu != end->gpu) return cudaErrorInvalidResourceHandle;
  *milliseconds = std::chrono::duration<float, std::milli>(*to - *from).count();
  return cudaSuccess;
}
