// The CUDA runtime's resources, with its errors as exceptions.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include "backend/cuda/failure_log.h"
#include "core/tensor_view.h"

namespace foothill::cuda {

// `doing` completes "CUDA cannot ...".
void Check(cudaError_t status, std::string_view doing);

// A function of the driver. It is found through the runtime, so that the module loads where there is no driver.
void* FindInDriver(const char* name);
#define FOOTHILL_DRIVER_CALL(name) reinterpret_cast<decltype(&(name))>(::foothill::cuda::FindInDriver(#name))

// Throws Fault::kNoDevice, naming what is missing, unless there is a GPU and the kernels run on all.
int GpuCount();

int GpuAttribute(cudaDeviceAttr attribute, int gpu);

// Whether the settings ask for attention on Hopper's own instructions. GpuCount then demands GPUs that have them.
bool WgmmaIsChosen();

// Makes the GPU this thread's current one, as every call that works on it needs.
void UseGpu(int gpu);

struct GpuStream {
  int gpu;
  cudaStream_t handle;
  FailureLog* failures;
};

// Device memory for the work that the stream is given while this exists. Neither end waits for the GPU.
using StreamBuffer = std::shared_ptr<std::byte>;
StreamBuffer AllocateOn(const GpuStream& stream, size_t bytes);

// A view that the stream's kernels can read: the same one, or a copy if it is on a GPU that is not a peer.
struct ReadableView {
  ReadableView(TensorView original, const GpuStream& stream);

  TensorView view;
  StreamBuffer copy;
};

}  // namespace foothill::cuda
