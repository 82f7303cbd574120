// Max pooling over height and width.
#ifndef FOOTHILL_ACLNNOP_MAX_POOL_H
#define FOOTHILL_ACLNNOP_MAX_POOL_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// self is [N, C, H, W] or [C, H, W]. Empty strides mean kernelShape. Four pads are top, left, bottom and right.
ACLNN_API aclnnStatus aclnnMaxPoolGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelShape,
                                                   const aclIntArray* strides, int64_t autoPad, const aclIntArray* pads,
                                                   const aclIntArray* dilations, int64_t ceilMode, aclTensor* out,
                                                   uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnMaxPool(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
