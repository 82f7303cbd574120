// What becomes of a scalar that meets tensors of some type. For an integer type, the result's `integer` holds it.
#pragma once

#include <string_view>

#include "core/policy.h"
#include "core/scalar_value.h"

namespace foothill {

// For a scalar that is no float, or a type that is one.
ScalarValue ScalarWrappedInto(DType type, ScalarValue scalar);

// A fraction is dropped. Refuses what is then outside an integer type's range.
ScalarValue ScalarHeldBy(DType type, ScalarValue scalar, std::string_view name);

// Refuses a fraction for an integer type, and wraps.
ScalarValue CoefficientFor(DType type, ScalarValue scalar, std::string_view name, const Policy& policy);

// Rounded to a half type, so that an element that was made from the same number compares equal.
ScalarValue ScalarComparedWith(DType type, ScalarValue scalar);

}  // namespace foothill
