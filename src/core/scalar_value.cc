#include "core/scalar_value.h"

#include <fmt/core.h>

namespace foothill {

std::string ToString(const ScalarValue& scalar) {
  const std::string_view type = NameOf(scalar.type);
  if (scalar.type == DType::kFloat64) return fmt::format("{}({})", type, scalar.real);
  if (IsFloat(scalar.type)) return fmt::format("{}({})", type, static_cast<float>(scalar.real));
  if (scalar.type == DType::kUint64) return fmt::format("{}({})", type, static_cast<uint64_t>(scalar.integer));
  return fmt::format("{}({})", type, scalar.integer);
}

}  // namespace foothill
