#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "backend/backend.h"

namespace foothill {

// Addresses that the program was given. It holds one reference until it gives them back, and each queued task that
// touches them holds another.
class MemoryBlock {
 public:
  enum class Origin : uint8_t { kAllocated, kReserved, kMapped };

  MemoryBlock(Origin origin, MemoryKind kind, void* data, size_t bytes)
      : origin_(origin), kind_(kind), data_(static_cast<std::byte*>(data)), bytes_(bytes) {}
  MemoryBlock(const MemoryBlock&) = delete;
  MemoryBlock& operator=(const MemoryBlock&) = delete;
  virtual ~MemoryBlock() = default;

  Origin origin() const { return origin_; }
  MemoryKind kind() const { return kind_; }
  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }

 private:
  Origin origin_;
  MemoryKind kind_;
  std::byte* data_;
  size_t bytes_;
};

using HeldBlocks = std::vector<std::shared_ptr<const MemoryBlock>>;

class Allocation final : public MemoryBlock {
 public:
  Allocation(Backend& backend, MemoryKind kind, int device, size_t bytes)
      : MemoryBlock(Origin::kAllocated, kind, backend.Allocate(kind, device, bytes), bytes),
        backend_(backend),
        device_(device) {}
  ~Allocation() override { backend_.Free(kind(), device_, data()); }

 private:
  Backend& backend_;
  int device_;
};

// The program may use the `padding` after its `bytes`, except in checked mode.
void* AllocateMemory(MemoryKind kind, int device, size_t bytes, size_t padding);
void FreeMemory(MemoryKind kind, void* memory);

// The table of allocations and mappings that the program has not given back. RemoveBlock gives null unless such a
// block starts at that address.
void AddBlock(std::shared_ptr<const MemoryBlock> block);
std::shared_ptr<const MemoryBlock> RemoveBlock(MemoryBlock::Origin origin, MemoryKind kind, const void* start);

// Adds the table's blocks that meet these bytes, and returns whether there were any.
bool HoldMemory(std::span<const std::byte> extent, HeldBlocks& held);

}  // namespace foothill
