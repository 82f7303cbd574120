// The GELU activation, element by element.
#ifndef FOOTHILL_ACLNNOP_GELU_V2_H
#define FOOTHILL_ACLNNOP_GELU_V2_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// With approximate = 0, y = x / 2 * (1 + erf(x / sqrt(2))). With 1, it is aclnnGelu.
ACLNN_API aclnnStatus aclnnGeluV2GetWorkspaceSize(const aclTensor* x, int64_t approximate, aclTensor* y,
                                                  uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnGeluV2(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
