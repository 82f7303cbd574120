// The GELU activation in its tanh form, element by element. PyTorch's default form is in aclnn_gelu_v2.h.
#ifndef FOOTHILL_ACLNNOP_GELU_H
#define FOOTHILL_ACLNNOP_GELU_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// out = self / 2 * (1 + tanh(sqrt(2 / pi) * (self + 0.044715 self^3)))
ACLNN_API aclnnStatus aclnnGeluGetWorkspaceSize(const aclTensor* self, aclTensor* out, uint64_t* workspaceSize,
                                                aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnGelu(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
