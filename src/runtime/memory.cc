#include "runtime/memory.h"

#include <functional>
#include <map>
#include <mutex>

#include "core/error.h"
#include "runtime/backends.h"
#include "runtime/check/checker.h"

namespace foothill {
namespace {

struct AllocationMap {
  std::mutex mutex;
  // Descending, so that lower_bound finds the block that starts at or below an address.
  std::map<const void*, std::shared_ptr<const Allocation>, std::greater<>> blocks;
};

AllocationMap& Allocations() {
  static auto* const allocations = new AllocationMap;
  return *allocations;
}

std::shared_ptr<const Allocation> NewAllocation(MemoryKind kind, int device, size_t bytes) {
  try {
    return std::make_shared<const Allocation>(DeviceBackend(), kind, device, bytes);
  } catch (const Error&) {
    if (!check::ReleaseFreedBlocks()) throw;
    return NewAllocation(kind, device, bytes);
  }
}

}  // namespace

void* AllocateMemory(MemoryKind kind, int device, size_t bytes, size_t padding) {
  const auto block = NewAllocation(kind, device, bytes + padding);
  if (check::Enabled()) check::NoteAllocation(block, bytes);
  const std::scoped_lock lock(Allocations().mutex);
  Allocations().blocks.emplace(block->data(), block);
  return block->data();
}

void FreeMemory(MemoryKind kind, void* memory) {
  if (check::Enabled()) check::AdmitFree(kind, memory);
  std::shared_ptr<const Allocation> block;  // outlives the lock: giving memory back can be slow
  const std::scoped_lock lock(Allocations().mutex);
  const auto found = Allocations().blocks.find(memory);
  if (found == Allocations().blocks.end() || found->second->kind() != kind) {
    Fail(Fault::kInvalidFree, "{} is not the start of a live block of {} memory", memory,
         kind == MemoryKind::kDevice ? "device" : "pinned host");
  }
  block = std::move(found->second);
  Allocations().blocks.erase(found);
}

std::shared_ptr<const Allocation> FindAllocation(const void* address) {
  const std::scoped_lock lock(Allocations().mutex);
  const auto found = Allocations().blocks.lower_bound(address);
  if (found == Allocations().blocks.end()) return nullptr;
  const Allocation& block = *found->second;
  return std::less<>()(address, block.data() + block.bytes()) ? found->second : nullptr;
}

}  // namespace foothill
