#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "backend/cuda/kernel_names.h"
#include "backend/cuda/markers.h"
#include "backend/cuda/nccl_links.h"
#include "backend/cuda/prepare.h"
#include "backend/cuda/virtual_memory.h"
#include "backend/cuda_module.h"
#include "core/strided_copy.h"

namespace foothill::cuda {
namespace {

// Virtual devices are dealt over the GPUs.
int GpuOf(int device) { return device % GpuCount(); }

class CudaQueue final : public Queue {
 public:
  CudaQueue(Backend& backend, const QueueOptions& options)
      : backend_(backend), stream_{GpuOf(options.device), nullptr, &failures_} {
    if (options.cuda_stream) {
      stream_.handle = static_cast<cudaStream_t>(*options.cuda_stream);
      stream_.failures = &FailureLog::OfCallers(stream_.gpu);
      Check(cudaGetDevice(&callers_gpu_.emplace()), "name the current GPU");
    } else {
      UseGpu(stream_.gpu);
      Check(cudaStreamCreateWithFlags(&stream_.handle, cudaStreamNonBlocking), "create a stream");
    }
  }

  ~CudaQueue() override {
    if (callers_gpu_) {
      cudaSetDevice(*callers_gpu_);
    } else {
      cudaStreamDestroy(stream_.handle);
    }
  }

  Backend& backend() const override { return backend_; }

  void Copy(void* to, const void* from, size_t bytes) override {
    if (ExtentsOverlap(TensorView::Bytes(to, bytes), TensorView::Bytes(from, bytes))) {
      const StreamBuffer buffer = AllocateOn(Current(), bytes);
      CopyApart(buffer.get(), from, bytes);
      CopyApart(to, buffer.get(), bytes);
    } else {
      CopyApart(to, from, bytes);
    }
  }

  void CopyRows(const RowCopy& rows) override {
    const GpuStream& stream = Current();
    if (std::cmp_less_equal(std::max(rows.to_pitch, rows.from_pitch), GpuAttribute(cudaDevAttrMaxPitch, stream.gpu))) {
      return Check(cudaMemcpy2DAsync(rows.to, rows.to_pitch, rows.from, rows.from_pitch, rows.width, rows.height,
                                     cudaMemcpyDefault, stream.handle),
                   "copy rows");
    }
    for (size_t row = 0; row < rows.height; ++row) {
      CopyApart(static_cast<std::byte*>(rows.to) + row * rows.to_pitch,
                static_cast<const std::byte*>(rows.from) + row * rows.from_pitch, rows.width);
    }
  }

  void Fill(void* to, uint8_t value, size_t bytes) override {
    const GpuStream& stream = Current();
    cudaPointerAttributes attributes{};
    Check(cudaPointerGetAttributes(&attributes, to), "look up an address");
    if (attributes.type == cudaMemoryTypeUnregistered || attributes.type == cudaMemoryTypeHost) {
      Finish();
      std::memset(to, value, bytes);
    } else {
      Check(cudaMemsetAsync(to, value, bytes, stream.handle), "fill memory");
    }
  }

  const char* Run(const Kernel& kernel, const Addresses& addresses) override {
    if (callers_gpu_) stream_.failures->Report("an earlier launch on this GPU failed: ");
    return static_cast<const KernelOn<GpuStream>&>(kernel).Run(addresses, Current());
  }

  std::shared_ptr<const Marker> Mark() override { return std::make_shared<CudaMarker>(stream_, cudaEventDefault); }

  void Await(const Marker& marker) override {
    Check(cudaStreamWaitEvent(Current().handle, static_cast<const CudaMarker&>(marker).event(), 0),
          "wait for an event");
  }

  Queue& SecondQueue() override {
    if (!second_) second_ = std::make_unique<CudaQueue>(backend_, QueueOptions{.device = stream_.gpu, .stop = {}});
    return *second_;
  }

  void* CurrentCudaStream() override { return Current().handle; }

  void WhenDone(Completions::Callback then) override { completions_.Add(stream_, std::move(then)); }

  void Finish() override {
    if (second_) second_->Finish();
    CudaMarker(stream_, CudaMarker::kForWaiting).Wait();
    stream_.failures->Report();
  }

 private:
  const GpuStream& Current() const {
    UseGpu(stream_.gpu);
    return stream_;
  }

  void CopyApart(void* to, const void* from, size_t bytes) const {
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, Current().handle), "copy memory");
  }

  Backend& backend_;
  FailureLog failures_;
  GpuStream stream_;
  std::optional<int> callers_gpu_;  // only on a caller's stream, whose thread gets its current GPU back
  std::unique_ptr<CudaQueue> second_;
  Completions completions_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend() { GpuCount(); }

  // CUDA promises 256 bytes. It gives 512 as a rule, and otherwise the block is taken again with room to spare.
  void* Allocate(MemoryKind kind, int device, size_t bytes) override {
    UseGpu(GpuOf(device));
    std::byte* start = AllocateBlock(kind, bytes);
    if (reinterpret_cast<uintptr_t>(start) % kDeviceAlignment == 0) return start;
    FreeBlock(kind, start);
    start = AllocateBlock(kind, bytes + kDeviceAlignment);
    std::byte* const aligned = start + -reinterpret_cast<uintptr_t>(start) % kDeviceAlignment;
    const std::scoped_lock lock(mutex_);
    starts_[aligned] = start;
    return aligned;
  }

  void Free(MemoryKind kind, int device, void* memory) noexcept override {
    if (const std::scoped_lock lock(mutex_); const auto moved = starts_.extract(memory)) memory = moved.mapped();
    cudaSetDevice(GpuOf(device));
    FreeBlock(kind, memory);
  }

  MemoryUse Memory(int device) override {
    UseGpu(GpuOf(device));
    MemoryUse use{};
    Check(cudaMemGetInfo(&use.free_bytes, &use.total_bytes), "measure its memory");
    return use;
  }

  void* ReserveAddresses(int device, size_t bytes) override { return ReserveGpuAddresses(GpuOf(device), bytes); }
  void ReleaseAddresses(void* start, size_t bytes) noexcept override { ReleaseGpuAddresses(start, bytes); }
  std::unique_ptr<const PhysicalMemory> AllocatePhysical(int device, size_t bytes) override {
    return AllocateGpuPages(GpuOf(device), bytes);
  }

  std::unique_ptr<Queue> CreateQueue(const QueueOptions& options) override {
    return std::make_unique<CudaQueue>(*this, options);
  }

  std::unique_ptr<const Kernel> Prepare(Problem problem) override {
    return std::visit([](auto& family) { return cuda::Prepare(std::move(family)); }, problem);
  }

  GpuLinks* Links() override { return NcclLinks(); }

  const char* KernelName(DType type) override {
    if (type == DType::kFloat32) return kFmaKernel;
    CheckMultiplies(type);
    return IsHalf(type) && WgmmaIsChosen() ? kWgmmaKernel : kMmaKernel;
  }

 private:
  static std::byte* AllocateBlock(MemoryKind kind, size_t bytes) {
    void* memory = nullptr;
    Check(
        kind == MemoryKind::kDevice ? cudaMalloc(&memory, bytes) : cudaHostAlloc(&memory, bytes, cudaHostAllocPortable),
        fmt::format("allocate {} bytes", bytes));
    return static_cast<std::byte*>(memory);
  }

  static void FreeBlock(MemoryKind kind, void* memory) {
    kind == MemoryKind::kDevice ? cudaFree(memory) : cudaFreeHost(memory);
  }

  static constexpr size_t kDeviceAlignment = 512;

  std::mutex mutex_;
  std::map<void*, void*> starts_;  // of the blocks that were moved up
};

}  // namespace
}  // namespace foothill::cuda

foothill::Backend* FoothillCudaBackend() { return new foothill::cuda::CudaBackend; }
