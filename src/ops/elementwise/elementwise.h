#pragma once

#include <span>

#include "core/elementwise_table.h"
#include "ops/plan_builder.h"

namespace foothill {

// There is an argument for each of the row's parameters, in their order. A mode is an INT64 scalar, and a bound that
// was left out is a scalar with no type.
void PlanElementwise(const ElementwiseRow& row, std::span<const ElementwiseInput> arguments, PlanBuilder& builder);

// The outer product of two vectors.
void PlanGer(const TensorView& self, const TensorView& vec2, const TensorView& out, PlanBuilder& builder);

// The sum of a list, element by element.
void PlanSum(std::span<const TensorView> tensors, const TensorView& out, PlanBuilder& builder);

}  // namespace foothill
