#pragma once

#include <cstdint>

namespace foothill {

// For a count of at least 0 and a positive divisor. Safe up to INT64_MAX.
constexpr int64_t CeilDiv(int64_t count, int64_t divisor) { return count / divisor + (count % divisor != 0 ? 1 : 0); }

constexpr int64_t RoundUp(int64_t count, int64_t multiple) { return CeilDiv(count, multiple) * multiple; }

}  // namespace foothill
