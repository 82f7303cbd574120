// Conversion among float32, float16 and bfloat16, to nearest even.
#pragma once

#include "core/policy.h"
#include "ops/plan.h"

namespace foothill {

constexpr bool IsCastable(DType type) { return IsHalf(type) || type == DType::kFloat32; }

// Both views are dense, castable and of one shape.
inline Plan PlanCast(const TensorView& input, const TensorView& output, const Policy& policy) {
  Plan plan;
  plan.call = policy.call;
  plan.operands = {{"x", input}, {"output", output, true}};
  plan.kernel = "convert";
  plan.work = [from = input.type, to = output.type, count = input.elements()](const Launch& launch) {
    launch.queue.Convert(launch.Data(1), to, launch.Data(0), from, count);
  };
  return plan;
}

}  // namespace foothill
