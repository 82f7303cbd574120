#include "runtime/memory.h"

#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "runtime/backends.h"
#include "runtime/check/checker.h"

namespace foothill {
namespace {

struct AllocationMap {
  std::mutex mutex;
  // Descending, so that lower_bound finds the block that starts at or below an address.
  std::map<const void*, std::shared_ptr<const MemoryBlock>, std::greater<>> blocks;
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
  AddBlock(block);
  return block->data();
}

void FreeMemory(MemoryKind kind, void* memory) {
  if (check::Enabled()) check::AdmitFree(MemoryBlock::Origin::kAllocated, kind, memory);
  if (!RemoveBlock(MemoryBlock::Origin::kAllocated, kind, memory)) {
    Fail(Fault::kInvalidFree, "{} is not the start of a live block of {} memory", memory,
         kind == MemoryKind::kDevice ? "device" : "pinned host");
  }
}

void AddBlock(std::shared_ptr<const MemoryBlock> block) {
  const std::scoped_lock lock(Allocations().mutex);
  const void* const start = block->data();
  Allocations().blocks.emplace(start, std::move(block));
}

std::shared_ptr<const MemoryBlock> RemoveBlock(MemoryBlock::Origin origin, MemoryKind kind, const void* start) {
  auto& [mutex, blocks] = Allocations();
  const std::scoped_lock lock(mutex);
  const auto found = blocks.find(start);
  if (found == blocks.end() || found->second->origin() != origin || found->second->kind() != kind) return nullptr;
  return std::move(blocks.extract(found).mapped());
}

bool HoldMemory(std::span<const std::byte> extent, HeldBlocks& held) {
  if (extent.empty()) return false;
  bool any = false;
  auto& [mutex, blocks] = Allocations();
  const std::scoped_lock lock(mutex);
  for (auto each = blocks.lower_bound(&extent.back()); each != blocks.end(); ++each) {
    const std::shared_ptr<const MemoryBlock>& block = each->second;
    if (!std::less<>()(extent.data(), block->data() + block->bytes())) break;
    if (held.empty() || held.back() != block) held.push_back(block);
    any = true;
  }
  return any;
}

}  // namespace foothill
