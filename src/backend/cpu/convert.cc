#include "backend/cpu/convert.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"

namespace foothill::cpu {

void RunConvert(void* to, DType to_type, const void* from, DType from_type, int64_t count, const Workers& workers) {
  constexpr std::array kKernels = {FOOTHILL_FLOAT_TARGETS(FOOTHILL_KERNEL_ADDRESS, ConvertRun)};
  constexpr int64_t kRun = 1 << 16;
  const auto convert = kKernels[VectorTarget().index];
  workers.ParallelFor(CeilDiv(count, kRun), [&](int64_t run) {
    const int64_t first = run * kRun;
    convert(static_cast<std::byte*>(to) + first * SizeOf(to_type), to_type,
            static_cast<const std::byte*>(from) + first * SizeOf(from_type), from_type, std::min(kRun, count - first));
  });
}

}  // namespace foothill::cpu
