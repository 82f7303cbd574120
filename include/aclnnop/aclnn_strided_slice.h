// Copies a slice of a tensor, chosen as Python's indexing chooses it.
#ifndef FOOTHILL_ACLNNOP_STRIDED_SLICE_H
#define FOOTHILL_ACLNNOP_STRIDED_SLICE_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// Checks the arguments and plans the work. Bit i of each mask refers to entry i of begin, end and strides.
ACLNN_API aclnnStatus aclnnStridedSliceGetWorkspaceSize(const aclTensor* self, const aclIntArray* begin,
                                                        const aclIntArray* end, const aclIntArray* strides,
                                                        int64_t beginMask, int64_t endMask, int64_t ellipsisMask,
                                                        int64_t newAxisMask, int64_t shrinkAxisMask, aclTensor* out,
                                                        uint64_t* workspaceSize, aclOpExecutor** executor);

// Queues the planned work on the stream and returns.
ACLNN_API aclnnStatus aclnnStridedSlice(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                        aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
