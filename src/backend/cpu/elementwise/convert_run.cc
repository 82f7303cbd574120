#include "backend/cpu/elementwise/convert.h"

#include "backend/cpu/simd/elements.h"

namespace foothill::cpu::FOOTHILL_TARGET {

void ConvertRun(void* to, DType to_type, const void* from, DType from_type, int64_t count) {
  WithFloatElement(to_type, [&]<class To>(To) {
    WithFloatElement(from_type, [&]<class From>(From) {
      // No element is visited twice, so a conversion between the two halves may be in place.
      for (int64_t first = 0; first < count; first += kLanes) {
        StoreSome(LoadSome(static_cast<const From*>(from) + first, 1, count - first), static_cast<To*>(to) + first, 1,
                  count - first);
      }
    });
  });
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
