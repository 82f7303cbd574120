#pragma once

#include <array>

#include "backend/cpu/host_memory.h"
#include "core/arithmetic.h"

namespace foothill::cpu::FOOTHILL_TARGET {

inline constexpr int64_t kLineFloats = 16;

// The pitch for rows of `floats` floats: an odd number of cache lines, so that a walk down a column uses every set of
// the cache.
constexpr int64_t SpreadPitch(int64_t floats) { return (CeilDiv(floats, kLineFloats) | 1) * kLineFloats; }

// Divides the thread's scratch memory into aligned buffers of these numbers of floats.
template <size_t kCount>
std::array<float*, kCount> ScratchBuffers(const std::array<int64_t, kCount>& sizes) {
  int64_t total = 0;
  for (const int64_t size : sizes) total += RoundUp(size, kLineFloats);
  auto* next = reinterpret_cast<float*>(ThreadScratch(total * sizeof(float)));
  std::array<float*, kCount> buffers{};
  for (size_t index = 0; index < kCount; ++index) {
    buffers[index] = next;
    next += RoundUp(sizes[index], kLineFloats);
  }
  return buffers;
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
