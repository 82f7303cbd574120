#include "backend/cpu/host_memory.h"

#include <sys/mman.h>

#include "core/error.h"

namespace foothill::cpu {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

HostMemory AllocateHost(size_t bytes, size_t alignment) {
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : alignment, bytes) != 0) {
    Fail(Fault::kOutOfMemory, "cannot allocate {} bytes", bytes);
  }
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);  // a hint, so failure is harmless
  return HostMemory(static_cast<std::byte*>(memory));
}

std::byte* ThreadScratch(size_t bytes) {
  thread_local HostMemory scratch;
  thread_local size_t capacity = 0;
  if (bytes > capacity) {
    scratch = AllocateHost(bytes);
    capacity = bytes;
  }
  return scratch.get();
}

}  // namespace foothill::cpu
