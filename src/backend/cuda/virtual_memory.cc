#include "backend/cuda/virtual_memory.h"

#include <cuda.h>

#include <vector>

#include "backend/cuda/gpu_stream.h"

namespace foothill::cuda {
namespace {

struct MappingCalls {
  // The first use finds them all, so that giving back cannot fail for want of one.
  static const MappingCalls& Get() {
    static const MappingCalls calls;
    return calls;
  }

  decltype(&cuMemAddressReserve) reserve = FOOTHILL_DRIVER_CALL(cuMemAddressReserve);
  decltype(&cuMemAddressFree) free = FOOTHILL_DRIVER_CALL(cuMemAddressFree);
  decltype(&cuMemCreate) create = FOOTHILL_DRIVER_CALL(cuMemCreate);
  decltype(&cuMemRelease) release = FOOTHILL_DRIVER_CALL(cuMemRelease);
  decltype(&cuMemMap) map = FOOTHILL_DRIVER_CALL(cuMemMap);
  decltype(&cuMemSetAccess) set_access = FOOTHILL_DRIVER_CALL(cuMemSetAccess);
  decltype(&cuMemUnmap) unmap = FOOTHILL_DRIVER_CALL(cuMemUnmap);
};

void CheckMappingCall(CUresult result, std::string_view doing, size_t bytes) {
  if (result == CUDA_SUCCESS) return;
  Fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Fault::kOutOfMemory : Fault::kKernelFailed,
       "CUDA cannot {} {} bytes: the driver gives error {}", doing, bytes, static_cast<int>(result));
}

class GpuPages final : public PhysicalMemory {
 public:
  GpuPages(int gpu, size_t bytes) : gpu_(gpu), bytes_(bytes) {
    // Enabling peer access does not cover mappings, so each names all the GPUs that can reach it.
    for (int user = 0; user < GpuCount(); ++user) {
      int can = 1;
      // NOLINTNEXTLINE(readability-suspicious-call-argument): the one that reads comes first
      if (user != gpu) Check(cudaDeviceCanAccessPeer(&can, user, gpu), "describe the GPUs' links");
      if (can != 0) users_.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, user}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
    }
    UseGpu(gpu);
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu};
    CheckMappingCall(calls_.create(&handle_, bytes, &properties, 0), "allocate", bytes);
  }
  GpuPages(const GpuPages&) = delete;
  GpuPages& operator=(const GpuPages&) = delete;
  ~GpuPages() override {
    cudaSetDevice(gpu_);
    calls_.release(handle_);
  }

  void MapAt(void* start) const override {
    UseGpu(gpu_);
    const auto address = reinterpret_cast<CUdeviceptr>(start);
    CheckMappingCall(calls_.map(address, bytes_, 0, handle_, 0), "map", bytes_);
    const CUresult opened = calls_.set_access(address, bytes_, users_.data(), users_.size());
    if (opened != CUDA_SUCCESS) UnmapAt(start);
    CheckMappingCall(opened, "give access to", bytes_);
  }

  void UnmapAt(void* start) const noexcept override {
    cudaSetDevice(gpu_);
    calls_.unmap(reinterpret_cast<CUdeviceptr>(start), bytes_);
  }

 private:
  const MappingCalls& calls_ = MappingCalls::Get();
  int gpu_;
  size_t bytes_;
  std::vector<CUmemAccessDesc> users_;
  CUmemGenericAllocationHandle handle_ = 0;
};

}  // namespace

void* ReserveGpuAddresses(int gpu, size_t bytes) {
  UseGpu(gpu);
  CUdeviceptr start = 0;
  CheckMappingCall(MappingCalls::Get().reserve(&start, bytes, kMappingUnit, 0, 0), "reserve", bytes);
  return reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr)
}

void ReleaseGpuAddresses(void* start, size_t bytes) noexcept {
  MappingCalls::Get().free(reinterpret_cast<CUdeviceptr>(start), bytes);
}

std::unique_ptr<const PhysicalMemory> AllocateGpuPages(int gpu, size_t bytes) {
  return std::make_unique<const GpuPages>(gpu, bytes);
}

}  // namespace foothill::cuda
