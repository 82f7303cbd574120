#include "backend/cpu/rows/converters.h"

#include "backend/cpu/elementwise/runs.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// For a sum of floats in an integer type.
template <class T>
void ReadTruncatedRun(const void* from, int64_t stride, int64_t count, Integer* to) {
  for (int64_t index = 0; index < count; ++index) {
    to[index] = Converted<Integer>(hn::GetLane(LoadSome(static_cast<const T*>(from) + index * stride, 0, 1)));
  }
}

RunReader<Integer> IntegerReaderOfAny(DType type) {
  return IsFloat(type) ? WithFloatElement(type, []<class T>(T) { return &ReadTruncatedRun<T>; })
                       : ReaderOf<Integer>(type);
}

}  // namespace

constinit const RunConverters kRunConverters = {
    {{ReaderOf<float>, WriterOf<float>}, {IntegerReaderOfAny, WriterOf<Integer>}}};

}  // namespace foothill::cpu::FOOTHILL_TARGET
