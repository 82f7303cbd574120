// The part of CUDA that the backend uses, for a host compiler. It needs no toolkit. Only the names are CUDA's: the
// numbers behind them are not.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "emulator/block.h"
#include "emulator/waits.h"

#define CUDART_VERSION 13000
#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)

enum cudaError_t {
  cudaSuccess,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorInvalidResourceHandle,
  cudaErrorPeerAccessAlreadyEnabled,
  cudaErrorPeerAccessUnsupported,
  cudaErrorNotReady,
};
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice };
enum cudaMemcpyKind { cudaMemcpyDefault };
enum cudaDeviceAttr { cudaDevAttrComputeCapabilityMajor, cudaDevAttrMultiProcessorCount, cudaDevAttrMaxPitch };
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned cudaEventDefault = 0;
inline constexpr unsigned cudaEventBlockingSync = 1;
inline constexpr unsigned cudaEventDisableTiming = 2;
inline constexpr unsigned cudaEnableDefault = 0;
inline constexpr unsigned cudaHostAllocPortable = 1;

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;

struct dim3 {
  explicit dim3(unsigned count = 1) : x(count) {}
  unsigned x;
};

struct cudaDeviceProp {
  std::array<int64_t, 2> uuid;
};

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};

struct cudaLaunchConfig_t {
  dim3 gridDim = dim3();
  dim3 blockDim = dim3();
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

#pragma GCC visibility push(default)  // tests/cuda/ calls these too

const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** entry, unsigned version, unsigned flags);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int gpu);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu);
cudaError_t cudaSetDevice(int gpu);
cudaError_t cudaGetDevice(int* gpu);
cudaError_t cudaDeviceCanAccessPeer(int* can, int gpu, int peer);
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags);

cudaError_t cudaMalloc(void** start, size_t bytes);
cudaError_t cudaHostAlloc(void** start, size_t bytes, unsigned flags);
cudaError_t cudaMallocAsync(void** start, size_t bytes, cudaStream_t stream);
cudaError_t cudaFree(void* start);
cudaError_t cudaFreeHost(void* start);
cudaError_t cudaFreeAsync(void* start, cudaStream_t stream);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, uint64_t flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);

namespace emulator {

void AllowSharedMemory(const void* kernel, int bytes);
void LaunchKernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread);

// Adds the work of a library's kernel to the stream.
void Enqueue(cudaStream_t stream, std::function<void()> work);

// How many of the stream's operations have run.
uint64_t OperationsDone(cudaStream_t stream);

}  // namespace emulator

#pragma GCC visibility pop

template <class Arguments>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Arguments), cudaFuncAttribute /*attribute*/, int bytes) {
  emulator::AllowSharedMemory(reinterpret_cast<const void*>(kernel), bytes);
  return cudaSuccess;
}

template <class Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Arguments),
                               const Arguments& arguments) {
  static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= 4096);
  emulator::LaunchKernel(*config, reinterpret_cast<const void*>(kernel), [=] { kernel(arguments); });
  return cudaSuccess;
}

// Device code. Every mask in the kernels names the whole warp.
using emulator::blockIdx;
using emulator::gridDim;
using emulator::threadIdx;

inline void __syncthreads(std::source_location caller = std::source_location::current()) {
  if (emulator::Honours(caller)) emulator::Barrier(false);
}
inline int __syncthreads_or(int vote) { return emulator::Barrier(vote != 0) ? 1 : 0; }
inline void __syncwarp() { emulator::Exchange(emulator::Instruction::kSyncWarp, 0); }

inline int __shfl_sync(unsigned /*mask*/, int value, int lane) {
  return static_cast<int>(emulator::Exchange(emulator::Instruction::kShuffle, value)[lane]);
}

inline float __shfl_xor_sync(unsigned /*mask*/, float value, unsigned distance) {
  const auto& values = emulator::Exchange(emulator::Instruction::kButterfly, std::bit_cast<uint32_t>(value));
  return std::bit_cast<float>(values[threadIdx.x % 32 ^ distance]);
}

inline unsigned __ballot_sync(unsigned /*mask*/, int vote) { return emulator::Ballot(vote != 0); }
inline int __any_sync(unsigned /*mask*/, int vote) { return emulator::Ballot(vote != 0) != 0 ? 1 : 0; }

inline int atomicAdd(int* to, int value) { return std::exchange(*to, *to + value); }
inline int atomicCAS(int* to, int expected, int value) { return std::exchange(*to, *to == expected ? value : *to); }
inline unsigned atomicMax(unsigned* to, unsigned value) { return std::exchange(*to, *to < value ? value : *to); }
inline void __threadfence_system() {}
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __fdividef(float a, float b) { return a / b; }
