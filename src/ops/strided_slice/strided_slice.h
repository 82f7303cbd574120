#pragma once

#include "core/export.h"
#include "core/policy.h"
#include "core/tensor_view.h"
#include "ops/plan_builder.h"
#include "ops/strided_slice/slice.h"

namespace foothill {

// Both views must have passed CheckAddressable. SliceOf gives the shape that `out` needs. There is no workspace.
FOOTHILL_PRIVATE void PlanStridedSlice(const TensorView& self, const SliceIndex& index, const TensorView& out,
                                       PlanBuilder& builder);

}  // namespace foothill
