// Two emulated GPUs. The first can be made a peer of the second and not the reverse, so that tests meet both cases.
// They have compute capability 8.0, or 9.0 if FOOTHILL_EMULATED_GPU is "hopper".
//
// A stream runs nothing until the host waits for it or for something that depends on it, which is as late as CUDA
// allows. Under AddressSanitizer, device memory is poisoned for all but the work that may touch it.
#pragma once

#include <cuda_runtime.h>

#include <mutex>
#include <string_view>

#pragma GCC visibility push(default)  // the model of NCCL is a library of its own
namespace emulator {

inline constexpr int kGpus = 2;

// Every call holds this, and so does the work that it runs. The functions below expect it held.
std::mutex& GpuMutex();

int CurrentGpu();

// Who is about to touch memory: the kernels of the GPU with this number, or one of these.
inline constexpr int kHost = -1;
inline constexpr int kCopyEngine = -2;
void OpenMemoryTo(int user);

// Device memory that cudaMalloc did not make.
void AddMappedMemory(void* start, size_t bytes, int gpu);
void RemoveMappedMemory(void* start);

// The driver's function of that name for virtual memory, or null.
void* FindVirtualMemoryCall(std::string_view name);

void AddToStream(cudaStream_t stream, int user, std::function<void()> work);
void RunStream(cudaStream_t stream);
void RunAllStreams();

// Work that waits for another process. cudaStreamQuery advances it, after the stream's other work, until it returns
// true.
void HoldStream(cudaStream_t stream, std::function<bool()> advance);

// A stream that is being captured records its work, and cannot be waited for or queried.
bool IsCaptured(cudaStream_t stream);
void AddToCapture(cudaStream_t stream, int user, std::function<void()> work);

// For the calls that a capture in global mode forbids on every thread that is not relaxed.
void CheckSafeDuringCaptures(const char* misuse);

}  // namespace emulator
#pragma GCC visibility pop
