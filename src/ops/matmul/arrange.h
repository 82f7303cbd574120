// From tensors that broadcast to a MatmulProblem with few axes and large products.
#pragma once

#include <optional>

#include "core/problems/matmul.h"

namespace foothill {

// For [batch..., M, K], [batch..., K, N] and [batch..., M, N], where the output is not empty, and the others broadcast
// to its batch. The bias broadcasts to the whole output. Products that share their right side become one with more
// rows, and those that share their left side one with more columns, where the strides allow.
MatmulProblem ArrangeProducts(const TensorView& left, const TensorView& right, const TensorView& output,
                              const std::optional<TensorView>& bias = std::nullopt);

// Refuses a value that is no cubeMathType.
Narrowing NarrowingOf(int cube_math_type);

}  // namespace foothill
