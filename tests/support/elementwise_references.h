// What each operator of the elementwise table means, in float64 and in integers of 128 bits.
#pragma once

#include <optional>
#include <string_view>

#include "support/exact_numbers.h"

namespace foothill::test {

// x holds the inputs, in the order of the parameters.
struct ElementwiseReference {
  enum class Kind : uint8_t {
    kAccurate,    // to 1e-6 of the result
    kStepwise,    // rounds on the way, which cancellation or a steep function may magnify
    kComparison,  // gives 0 or 1
  };

  double (*real)(const double* x);
  exact::Whole (*integer)(const exact::Whole* x) = nullptr;  // none if the result is always a float
  Kind kind = Kind::kAccurate;
};

// An operator's in-place form and its form with a scalar have its own reference.
const ElementwiseReference& ElementwiseReferenceOf(std::string_view name, std::optional<int64_t> mode);

}  // namespace foothill::test
