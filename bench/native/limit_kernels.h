#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/simd/targets.h"

namespace foothill::cpu {

// Runs multiply-adds that wait for nothing, and returns how many operations that was.
FOOTHILL_ALL_TARGETS(FOOTHILL_DECLARE_KERNEL, double MultiplyInRegisters(int64_t rounds))

// The same for the kernels' own tile, on operands that stay in the first-level cache.
FOOTHILL_ALL_TARGETS(FOOTHILL_DECLARE_KERNEL, double MultiplyInCache(int64_t rounds))

// Reads every byte once. The count is a multiple of 4096.
FOOTHILL_ALL_TARGETS(FOOTHILL_DECLARE_KERNEL, void ReadAll(const std::byte* data, int64_t bytes))

}  // namespace foothill::cpu
