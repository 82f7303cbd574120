#pragma once

#include <cstdint>

#include "backend/cpu/simd/targets.h"
#include "core/elementwise_loop.h"

namespace foothill::cpu {

// Computes the elements from `first` up to `end`, counted in the loop's order.
FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void ComputeElements(const ElementwiseLoop& loop, int64_t first, int64_t end))

}  // namespace foothill::cpu
