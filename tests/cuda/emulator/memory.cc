#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "emulator/gpus.h"

namespace emulator {
namespace {

constexpr size_t kGpuBytes = size_t{16} << 30;
constexpr int kMostPitch = 256;  // so small that tests pass it

struct MemoryBlock {
  size_t bytes;
  cudaPointerAttributes attributes;
};

struct Memory {
  std::map<const void*, MemoryBlock, std::greater<>> blocks;
  int user = kHost;
  bool first_reads_second = false;
};

Memory& memory = *new Memory;
thread_local int current_gpu = 0;

void Guard(const void* start, const MemoryBlock& block) {
  const int owner = block.attributes.device;
  const bool open = block.attributes.type == cudaMemoryTypeHost || memory.user == kCopyEngine || memory.user == owner ||
                    (memory.user == 0 && memory.first_reads_second);
  if (open) {  // NOLINT(bugprone-branch-clone): both are empty without the sanitizer
    ASAN_UNPOISON_MEMORY_REGION(start, block.bytes);
  } else {
    ASAN_POISON_MEMORY_REGION(start, block.bytes);
  }
}

cudaError_t Allocate(void** start, size_t bytes, cudaMemoryType type) {
  const std::scoped_lock lock(GpuMutex());
  CheckSafeDuringCaptures("an allocation during a capture");
  if (bytes > kGpuBytes || posix_memalign(start, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  Guard(*start, memory.blocks[*start] = {bytes, {type, current_gpu}});
  return cudaSuccess;
}

void Release(void* start, cudaMemoryType type) {
  const auto block = memory.blocks.extract(start);
  if (!block || block.mapped().attributes.type != type) Misuse("freeing what was not allocated so");
  ASAN_UNPOISON_MEMORY_REGION(start, block.mapped().bytes);
  std::free(start);
}

cudaError_t ReleaseWhenIdle(void* start, cudaMemoryType type) {
  const std::scoped_lock lock(GpuMutex());
  RunAllStreams();
  Release(start, type);
  return cudaSuccess;
}

cudaPointerAttributes AttributesOf(const void* address) {
  const auto found = memory.blocks.lower_bound(address);
  const bool inside = found != memory.blocks.end() &&
                      static_cast<const char*>(address) < static_cast<const char*>(found->first) + found->second.bytes;
  return inside ? found->second.attributes : cudaPointerAttributes{cudaMemoryTypeUnregistered, -1};
}

// FOOTHILL_EMULATED_FAULT names something that the machine lacks.
bool Lacks(std::string_view what) {
  const char* fault = std::getenv("FOOTHILL_EMULATED_FAULT");
  return fault != nullptr && fault == what;
}

}  // namespace

int CurrentGpu() { return current_gpu; }

void AddMappedMemory(void* start, size_t bytes, int gpu) {
  Guard(start, memory.blocks[start] = {bytes, {cudaMemoryTypeDevice, gpu}});
}

void RemoveMappedMemory(void* start) {
  ASAN_UNPOISON_MEMORY_REGION(start, memory.blocks.at(start).bytes);
  memory.blocks.erase(start);
}

void OpenMemoryTo(int user) {
  if (std::exchange(memory.user, user) == user) return;
  for (const auto& [start, block] : memory.blocks) Guard(start, block);
}

}  // namespace emulator

using namespace emulator;

const char* cudaGetErrorString(cudaError_t status) {
  if (status == cudaErrorNoDevice) return "no CUDA-capable device is detected";
  return status == cudaErrorMemoryAllocation ? "out of memory" : "invalid resource handle";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = Lacks("recent_driver") ? 12040 : CUDART_VERSION;
  if (Lacks("driver")) *version = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (Lacks("driver") || Lacks("recent_driver")) return cudaErrorInsufficientDriver;
  *count = kGpus;
  return Lacks("gpu") ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*gpu*/) {
  constexpr int kMultiprocessors = 2;  // so few that small problems give each a stream of tiles
  const char* const gpu = std::getenv("FOOTHILL_EMULATED_GPU");
  const bool hopper = gpu != nullptr && std::string_view(gpu) == "hopper";
  const int major = Lacks("recent_gpu") ? 7 : hopper ? 9 : 8;
  *value = attribute == cudaDevAttrMultiProcessorCount ? kMultiprocessors : major;
  if (attribute == cudaDevAttrMaxPitch) *value = kMostPitch;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
  if (gpu < 0 || gpu >= kGpus) Misuse("no such GPU");
  current_gpu = gpu;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* gpu) {
  *gpu = current_gpu;
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int gpu, int peer) {
  *can = gpu == 0 && peer == 1 ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
  const std::scoped_lock lock(GpuMutex());
  if (peer == current_gpu) Misuse("a GPU cannot be its own peer");
  if (current_gpu != 0) return cudaErrorPeerAccessUnsupported;
  return std::exchange(memory.first_reads_second, true) ? cudaErrorPeerAccessAlreadyEnabled : cudaSuccess;
}

cudaError_t cudaMalloc(void** start, size_t bytes) { return Allocate(start, bytes, cudaMemoryTypeDevice); }
cudaError_t cudaMallocAsync(void** start, size_t bytes, cudaStream_t /*stream*/) { return cudaMalloc(start, bytes); }
cudaError_t cudaHostAlloc(void** start, size_t bytes, unsigned /*flags*/) {
  return Allocate(start, bytes, cudaMemoryTypeHost);
}

cudaError_t cudaFree(void* start) { return ReleaseWhenIdle(start, cudaMemoryTypeDevice); }
cudaError_t cudaFreeHost(void* start) { return ReleaseWhenIdle(start, cudaMemoryTypeHost); }
cudaError_t cudaFreeAsync(void* start, cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  AddToStream(stream, kCopyEngine, [start] { Release(start, cudaMemoryTypeDevice); });
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::scoped_lock lock(GpuMutex());
  *free = *total = kGpuBytes;
  for (const auto& [start, block] : memory.blocks) *free -= std::min(*free, block.bytes);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const std::scoped_lock lock(GpuMutex());
  *attributes = AttributesOf(address);
  return cudaSuccess;
}

// As the runtime's "API synchronization behavior" says: pageable memory is read or written before the call returns.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  const cudaMemoryType to_type = AttributesOf(to).type;
  const cudaMemoryType from_type = AttributesOf(from).type;
  const bool pageable = to_type == cudaMemoryTypeUnregistered || from_type == cudaMemoryTypeUnregistered;
  if (pageable && IsCaptured(stream)) Misuse("a captured copy of pageable memory");
  if (from_type == cudaMemoryTypeUnregistered && to_type == cudaMemoryTypeDevice) {
    const auto* first = static_cast<const std::byte*>(from);
    AddToStream(stream, kCopyEngine,
                [to, staged = std::vector(first, first + bytes)] { std::memcpy(to, staged.data(), staged.size()); });
    return cudaSuccess;
  }
  AddToStream(stream, kCopyEngine, [=] { std::memcpy(to, from, bytes); });
  if (pageable) RunStream(stream);
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  if (width > std::min(to_pitch, from_pitch) || std::max(to_pitch, from_pitch) > kMostPitch) Misuse("a bad pitch");
  for (size_t row = 0; row < height; ++row) {
    cudaMemcpyAsync(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width,
                    kind, stream);
  }
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  if (AttributesOf(to).type != cudaMemoryTypeDevice) Misuse("cudaMemsetAsync on host memory");
  AddToStream(stream, kCopyEngine, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}
