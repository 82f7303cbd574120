// The two phases that every aclnn operator shares.
#pragma once

#include <cstdint>
#include <string_view>

#include "api/aclnn/aclnn_door.h"
#include "api/aclnn/operator_call.h"

namespace foothill {

// Phase 1.
aclnnStatus PlanOperator(std::string_view call, uint64_t* workspace_size, aclOpExecutor** executor,
                         FunctionRef<void(OperatorCall&)> plan);

// Phase 2.
aclnnStatus LaunchOperator(std::string_view call, void* workspace, uint64_t workspace_size, aclOpExecutor* executor,
                           aclrtStream stream);

}  // namespace foothill
