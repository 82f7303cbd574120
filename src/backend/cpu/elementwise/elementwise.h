#pragma once

#include <cstdint>

#include "backend/cpu/simd/targets.h"
#include "core/elementwise_loop.h"

namespace foothill::cpu {

// Computes the elements from `first` up to `end`, counted in the loop's order. With `streams`, the output's
// innermost stride is 1, and long rows are written past the caches.
FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void ComputeElements(const ElementwiseLoop& loop, int64_t first, int64_t end, bool streams))

}  // namespace foothill::cpu
