#pragma once

#include <cstddef>
#include <memory>

#include "backend/backend.h"

namespace foothill {

// A block from a backend. The program holds one reference until it frees the block, and each queued task that
// touches the block holds another.
class Allocation {
 public:
  Allocation(Backend& backend, MemoryKind kind, int device, size_t bytes)
      : backend_(backend),
        kind_(kind),
        device_(device),
        bytes_(bytes),
        data_(static_cast<std::byte*>(backend.Allocate(kind, device, bytes))) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { backend_.Free(kind_, device_, data_); }

  MemoryKind kind() const { return kind_; }
  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }

 private:
  Backend& backend_;
  MemoryKind kind_;
  int device_;
  size_t bytes_;
  std::byte* data_;
};

// The program may use the `padding` after its `bytes`, except in checked mode.
void* AllocateMemory(MemoryKind kind, int device, size_t bytes, size_t padding);
void FreeMemory(MemoryKind kind, void* memory);

// The block that holds this address and that the program has not freed, or null.
std::shared_ptr<const Allocation> FindAllocation(const void* address);

}  // namespace foothill
