// Average pooling over height and width.
#ifndef FOOTHILL_ACLNNOP_AVGPOOL2D_H
#define FOOTHILL_ACLNNOP_AVGPOOL2D_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// self is [N, C, H, W] or [C, H, W]. Empty strides mean kernelSize, and a divisorOverride of 0 means none.
ACLNN_API aclnnStatus aclnnAvgPool2dGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelSize,
                                                     const aclIntArray* strides, const aclIntArray* paddings,
                                                     bool ceilMode, bool countIncludePad, int64_t divisorOverride,
                                                     int8_t cubeMathType, aclTensor* out, uint64_t* workspaceSize,
                                                     aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnAvgPool2d(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                     aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
