// The first half of an expert layer: tokens travel to their experts, and are multiplied as they arrive.
#ifndef FOOTHILL_ACLNNOP_ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL_H
#define FOOTHILL_ACLNNOP_ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

extern "C" {

// Checks the arguments and plans the work. The groups are names from HcclGetCommName, on the current device.
ACLNN_API aclnnStatus aclnnAlltoAllAllGatherBatchMatMulGetWorkspaceSize(
    const aclTensor* x, const aclTensor* weight, const aclTensor* biasOptional, const char* groupEp,
    const char* groupTp, int64_t epWorldSize, int64_t tpWorldSize, int64_t xShardType, int64_t actType,
    aclTensor* y1Out, aclTensor* y2OutOptional, aclTensor* y3OutOptional, uint64_t* workspaceSize,
    aclOpExecutor** executor);

// Queues the planned work on the stream and returns, without waiting for the other ranks.
ACLNN_API aclnnStatus aclnnAlltoAllAllGatherBatchMatMul(void* workspace, uint64_t workspaceSize,
                                                        aclOpExecutor* executor, aclrtStream stream);
}

#endif
