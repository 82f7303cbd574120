// What emulated GPUs need to work with those of other processes.
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "emulator/gpus.h"

namespace emulator {
namespace {

auto& held_streams = *new std::multimap<cudaStream_t, std::function<bool()>>;

}  // namespace

void HoldStream(cudaStream_t stream, std::function<bool()> advance) {
  held_streams.emplace(stream, std::move(advance));
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  RunStream(stream);
  OpenMemoryTo(CurrentGpu());
  std::erase_if(held_streams, [&](const auto& held) { return held.first == stream && held.second(); });
  OpenMemoryTo(kHost);
  return held_streams.contains(stream) ? cudaErrorNotReady : cudaSuccess;
}

// With FOOTHILL_EMULATED_HOSTS set, each process is a host with GPUs of its own.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  *properties = {{gpu, std::getenv("FOOTHILL_EMULATED_HOSTS") != nullptr ? getpid() : 0}};
  return cudaSuccess;
}
