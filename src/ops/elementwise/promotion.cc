#include "ops/elementwise/promotion.h"

#include <cstdint>

namespace foothill {
namespace {

enum class NumberKind : uint8_t { kNone, kBool, kInteger, kFloat };

NumberKind NumberKindOf(DType type) {
  if (type == DType::kUndefined) return NumberKind::kNone;
  if (type == DType::kBool) return NumberKind::kBool;
  return IsFloat(type) ? NumberKind::kFloat : NumberKind::kInteger;
}

DType OfHigherKind(DType preferred, DType other) {
  return NumberKindOf(other) > NumberKindOf(preferred) ? other : preferred;
}

DType CommonType(DType a, DType b) {
  if (a == b || NumberKindOf(a) != NumberKindOf(b)) return OfHigherKind(a, b);
  if (SizeOf(a) != SizeOf(b)) return SizeOf(a) > SizeOf(b) ? a : b;
  return IsFloat(a) ? DType::kFloat32 : DType::kInt16;  // for the two halves, and for int8 with uint8
}

}  // namespace

bool CanConvert(DType result, DType output) { return NumberKindOf(result) <= NumberKindOf(output); }

void TypePromotion::Include(const TensorView& tensor) {
  DType& type = tensor.rank() > 0 ? with_dims_ : without_dims_;
  type = CommonType(type, tensor.type);
}

// Only a scalar's kind matters.
void TypePromotion::Include(const ScalarValue& scalar) {
  const DType type = IsFloat(scalar.type)          ? DType::kFloat32
                     : scalar.type == DType::kBool ? DType::kBool
                                                   : DType::kInt64;
  scalars_ = OfHigherKind(scalars_, type);
}

DType TypePromotion::type() const { return OfHigherKind(with_dims_, OfHigherKind(without_dims_, scalars_)); }

}  // namespace foothill
