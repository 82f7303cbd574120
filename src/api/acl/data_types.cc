#include <algorithm>
#include <cmath>

#include "acl/acl_base.h"
#include "aclnn/opdev/float_bits.h"
#include "core/dtype.h"

size_t aclDataTypeSize(aclDataType dataType) { return foothill::SizeOf(static_cast<foothill::DType>(dataType)); }

float aclFloat16ToFloat(aclFloat16 value) {
  // The highest exponent is read as an ordinary one: twice the number that is one exponent lower.
  constexpr uint16_t kExponent = 0x7C00;
  if ((value & kExponent) == kExponent) return 2 * op::detail::FromHalfBits(value - 0x400);
  return op::detail::FromHalfBits(value);
}

aclFloat16 aclFloatToFloat16(float value) {
  constexpr float kLargest = 65504;
  return op::detail::ToHalfBits(std::isnan(value) ? std::copysign(kLargest, value)
                                                  : std::clamp(value, -kLargest, kLargest));
}
