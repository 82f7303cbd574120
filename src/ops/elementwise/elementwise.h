#pragma once

#include <span>

#include "core/elementwise_table.h"
#include "ops/plan_builder.h"

namespace foothill {

// There is an argument for each of the row's parameters, in their order.
void PlanElementwise(ElementwiseOperator op, std::span<const TensorOrScalar> arguments, PlanBuilder& builder);

}  // namespace foothill
