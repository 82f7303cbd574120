#pragma once

#include "core/tensor_view.h"

namespace foothill {

// Whether an element of one view and an element of the other have a byte in common. That is a knapsack problem, so the
// search is bounded, and says no if it runs out. Views cut from one tensor are decided in a few steps.
bool ShareBytes(const TensorView& first, const TensorView& second);

}  // namespace foothill
