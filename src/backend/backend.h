// What the runtime and the operators need from a kind of hardware.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "backend/kernel.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/export.h"
#include "core/function_ref.h"

namespace foothill {

class Backend;
class GpuLinks;

enum class MemoryKind : uint8_t { kDevice, kPinnedHost };

struct MemoryUse {
  size_t free_bytes;
  size_t total_bytes;
};

// Reserved addresses and physical memory come in multiples of this, on Ascend and on NVIDIA's GPUs alike.
inline constexpr size_t kMappingUnit = size_t{2} << 20;

// Device memory with no address of its own. It keeps its contents from one mapping to the next.
class FOOTHILL_PRIVATE PhysicalMemory {
 public:
  virtual ~PhysicalMemory() = default;

  // All of it, at reserved addresses that have no mapping.
  virtual void MapAt(void* start) const = 0;
  virtual void UnmapAt(void* start) const noexcept = 0;
};

// Rows of bytes, each a pitch after the one before. The two sides do not overlap.
struct RowCopy {
  void* to;
  size_t to_pitch;
  const void* from;
  size_t from_pitch;
  size_t width;
  size_t height;
};

// Calls `body` on one to `threads` threads, waits for them, and throws what any of them threw.
using ThreadTeam = std::function<void(int threads, FunctionRef<void()> body)>;

struct QueueOptions {
  int device = 0;
  int threads = 0;       // the most CPU threads that one call may use; 0 for all
  std::stop_token stop;  // long calls give up, with Fault::kCancelled, once this is set
  // The caller's cudaStream_t, on the GPU whose ordinal is `device`; null is CUDA's default stream. The queue then
  // adds its work to that stream, and may be destroyed with no wait.
  std::optional<void*> cuda_stream = std::nullopt;
  ThreadTeam team = nullptr;  // the caller's own CPU threads, in place of the library's pool
};

using Milliseconds = std::chrono::duration<float, std::milli>;

// A point in a queue's work. It may outlive the queue, and any thread may use it.
class FOOTHILL_PRIVATE Marker {
 public:
  virtual ~Marker() = default;

  // Both points must have been reached.
  virtual Milliseconds Since(const Marker& start) const = 0;
};

// Runs work in the order of the calls, for one thread at a time. A call may return before its work is done, but has
// then copied all that it needs from host memory, except from pinned memory.
class FOOTHILL_PRIVATE Queue {
 public:
  virtual ~Queue() = default;

  virtual Backend& backend() const = 0;

  // Either side may be host memory.
  virtual void Copy(void* to, const void* from, size_t bytes) = 0;
  virtual void CopyRows(const RowCopy& rows) = 0;
  virtual void Fill(void* to, uint8_t value, size_t bytes) = 0;

  // The kernel is one of this backend's. Returns what KernelOn::Run does.
  virtual const char* Run(const Kernel& kernel, const Addresses& addresses) = 0;

  // Await holds this queue's later work, and not the host, until another queue has reached its mark.
  virtual std::shared_ptr<const Marker> Mark() = 0;
  virtual void Await(const Marker& marker) = 0;

  // A queue on the same device, whose work may overlap this one's. Only markers order the two. Finish covers both.
  virtual Queue& SecondQueue() { return *this; }

  // For a library that adds work of its own: makes the queue's GPU current, and returns its cudaStream_t.
  virtual void* CurrentCudaStream() { return nullptr; }

  // Calls `then` when all work so far is done, with its failure or null. The calls come in order, from any thread.
  virtual void WhenDone(std::function<void(const std::exception_ptr&)> then) = 0;

  // Returns when all work so far is done, and throws if any of it failed.
  virtual void Finish() = 0;
};

// Backends live as long as the process, and are safe to call from any thread.
class FOOTHILL_PRIVATE Backend {
 public:
  virtual ~Backend() = default;

  // Aligned to 512 bytes. Throws Fault::kOutOfMemory.
  virtual void* Allocate(MemoryKind kind, int device, size_t bytes) = 0;
  virtual void Free(MemoryKind kind, int device, void* memory) noexcept = 0;
  virtual MemoryUse Memory(int device) = 0;

  // Virtual memory, in multiples of kMappingUnit and aligned to it. The two that take throw Fault::kOutOfMemory.
  virtual void* ReserveAddresses(int device, size_t bytes) = 0;
  virtual void ReleaseAddresses(void* start, size_t bytes) noexcept = 0;
  virtual std::unique_ptr<const PhysicalMemory> AllocatePhysical(int device, size_t bytes) = 0;

  virtual std::unique_ptr<Queue> CreateQueue(const QueueOptions& options) = 0;

  // The one way in for computation. Chooses a kernel, or refuses the problem with Fault::kUnsupported. It follows none
  // of the problem's pointers.
  virtual std::unique_ptr<const Kernel> Prepare(Problem problem) = 0;

  // For reports: the family of kernels that multiplies this type. Throws if there is none.
  virtual const char* KernelName(DType type) = 0;

  // Null if tensors must go through the host to reach another process.
  virtual GpuLinks* Links() { return nullptr; }

  // Whether the host may read and write device memory through its address.
  virtual bool SharesHostMemory() { return false; }
};

// For a problem with real pointers, which a collective learns only as it goes.
inline void PrepareAndRun(Queue& queue, Problem problem, std::byte* workspace = nullptr) {
  queue.Run(*queue.backend().Prepare(std::move(problem)), {.operands = {}, .workspace = workspace});
}

}  // namespace foothill
