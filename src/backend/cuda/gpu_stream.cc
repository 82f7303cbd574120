#include "backend/cuda/gpu_stream.h"

#include <utility>

#include "core/error.h"
#include "core/settings.h"

namespace foothill::cuda {
namespace {

int CountUsableGpus() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) Fail(Fault::kNoDevice, "no GPU found: the NVIDIA driver (libcuda.so.1) is missing");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    Fail(Fault::kNoDevice, "the NVIDIA driver supports CUDA {}.{}, but the CUDA module was built with {}.{}",
         driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  }
  if (status != cudaSuccess) Fail(Fault::kNoDevice, "no GPU found: the driver says \"{}\"", cudaGetErrorString(status));
  for (int gpu = 0; gpu < count; ++gpu) {
    const int major = GpuAttribute(cudaDevAttrComputeCapabilityMajor, gpu);
    if (WgmmaIsChosen() && major != 9) {
      Fail(Fault::kNoDevice, "GPU {} has compute capability {}.x, and FOOTHILL_CUDA_ATTENTION=wgmma needs 9.0", gpu,
           major);
    }
    if (major >= 8) continue;
    Fail(Fault::kNoDevice, "GPU {} has compute capability {}.x, expected 8.0 or later: CUDA_VISIBLE_DEVICES hides it",
         gpu, major);
  }
  return count;
}

// Peers are enabled only as they are met, because that starts a context on the other GPU.
bool CanRead(int gpu, const void* memory) {
  if (GpuCount() == 1) return true;
  cudaPointerAttributes attributes{};
  Check(cudaPointerGetAttributes(&attributes, memory), "look up an address");
  if (attributes.type != cudaMemoryTypeDevice || attributes.device == gpu) return true;
  const cudaError_t status = cudaDeviceEnablePeerAccess(attributes.device, 0);
  return status == cudaSuccess || status == cudaErrorPeerAccessAlreadyEnabled;
}

}  // namespace

void Check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  Fail(status == cudaErrorMemoryAllocation ? Fault::kOutOfMemory : Fault::kKernelFailed, "CUDA cannot {}: {}", doing,
       cudaGetErrorString(status));
}

void* FindInDriver(const char* name) {
  void* entry = nullptr;
#if CUDART_VERSION >= 12050
  Check(cudaGetDriverEntryPointByVersion(name, &entry, 12000, cudaEnableDefault), "reach the driver");
#else
  Check(cudaGetDriverEntryPoint(name, &entry, cudaEnableDefault), "reach the driver");
#endif
  if (entry == nullptr) Fail(Fault::kNoDevice, "the NVIDIA driver has no {}", name);
  return entry;
}

int GpuCount() {
  static const int count = CountUsableGpus();
  return count;
}

int GpuAttribute(cudaDeviceAttr attribute, int gpu) {
  int value = 0;
  Check(cudaDeviceGetAttribute(&value, attribute, gpu), "describe the GPU");
  return value;
}

bool WgmmaIsChosen() { return GetSettings().cuda_attention == CudaAttention::kWgmma; }

void UseGpu(int gpu) { Check(cudaSetDevice(gpu), "select the GPU"); }

StreamBuffer AllocateOn(const GpuStream& stream, size_t bytes) {
  void* memory = nullptr;
  Check(cudaMallocAsync(&memory, bytes, stream.handle), "allocate a temporary buffer");
  return {static_cast<std::byte*>(memory), [stream](std::byte* data) { cudaFreeAsync(data, stream.handle); }};
}

ReadableView::ReadableView(TensorView original, const GpuStream& stream) : view(std::move(original)) {
  if (CanRead(stream.gpu, view.data)) return;
  const auto extent = view.extent();
  copy = AllocateOn(stream, extent.size());
  Check(cudaMemcpyAsync(copy.get(), extent.data(), extent.size(), cudaMemcpyDefault, stream.handle),
        "copy from another GPU");
  view.data = copy.get() + (view.data - extent.data());
}

}  // namespace foothill::cuda
