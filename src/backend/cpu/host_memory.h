#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace foothill::cpu {

struct HostDeleter {
  void operator()(void* memory) const noexcept { std::free(memory); }
};

using HostMemory = std::unique_ptr<std::byte, HostDeleter>;

// Uninitialised, aligned to a cache line or more, and on huge pages when large. Throws Fault::kOutOfMemory.
HostMemory AllocateHost(size_t bytes, size_t alignment = 64);

// The calling thread's own such memory, valid until its next call. It holds whatever the last user left.
std::byte* ThreadScratch(size_t bytes);

}  // namespace foothill::cpu
