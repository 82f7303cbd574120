// Resizing by the nearest pixel.
#ifndef FOOTHILL_ACLNNOP_UPSAMPLE_NEAREST_2D_H
#define FOOTHILL_ACLNNOP_UPSAMPLE_NEAREST_2D_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// self is [N, C, H, W], and outputSize is the new height and width.
ACLNN_API aclnnStatus aclnnUpsampleNearest2dGetWorkspaceSize(const aclTensor* self, const aclIntArray* outputSize,
                                                             aclTensor* out, uint64_t* workspaceSize,
                                                             aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnUpsampleNearest2d(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                             aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
