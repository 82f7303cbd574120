// The conversions of elementwise/runs.h, for code that is compiled only once.
#pragma once

#include <cstdint>
#include <tuple>

#include "backend/cpu/simd/targets.h"
#include "backend/elementwise/integers.h"

namespace foothill::cpu {

// On the side of the Values, a conversion may touch up to a vector more than `count`.
template <class Value>
struct ValueConverters {
  using Read = void (*)(const void* from, int64_t stride, int64_t count, Value* to);
  using Write = void (*)(const Value* from, int64_t count, void* to, int64_t stride);

  Read (*reader_of)(DType);
  Write (*writer_of)(DType);
};

struct RunConverters {
  std::tuple<ValueConverters<float>, ValueConverters<Integer>> values;

  template <class Value>
  const ValueConverters<Value>& For() const {
    return std::get<ValueConverters<Value>>(values);
  }
};

FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL, extern const RunConverters kRunConverters)

const RunConverters& ConvertersOfTarget();

}  // namespace foothill::cpu
