// The two phases that every aclnn operator shares.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "api/aclnn/aclnn_door.h"
#include "core/policy.h"
#include "ops/plan.h"

namespace foothill {

// Phase 1. `tensors` are the handles behind the plan's operands, in the same order.
aclnnStatus PlanOperator(std::string_view call, std::initializer_list<const aclTensor*> tensors,
                         uint64_t* workspace_size, aclOpExecutor** executor,
                         FunctionRef<Plan(const Policy&, Backend&)> plan);

// Phase 2.
aclnnStatus LaunchOperator(std::string_view call, void* workspace, uint64_t workspace_size, aclOpExecutor* executor,
                           aclrtStream stream);

}  // namespace foothill
