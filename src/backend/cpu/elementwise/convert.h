#pragma once

#include <cstdint>

#include "backend/cpu/simd/targets.h"

namespace foothill::cpu {

FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void ConvertRun(void* to, DType to_type, const void* from, DType from_type, int64_t count))

}  // namespace foothill::cpu
