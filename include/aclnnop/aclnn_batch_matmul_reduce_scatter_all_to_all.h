// The second half of an expert layer: products are summed over the tp ranks, and travel back to their tokens' ranks.
#ifndef FOOTHILL_ACLNNOP_BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL_H
#define FOOTHILL_ACLNNOP_BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

extern "C" {

// Checks the arguments and plans the work. The groups are names from HcclGetCommName, on the current device.
ACLNN_API aclnnStatus aclnnBatchMatMulReduceScatterAlltoAllGetWorkspaceSize(
    const aclTensor* x, const aclTensor* weight, const aclTensor* biasOptional, const char* groupEp,
    const char* groupTp, int64_t epWorldSize, int64_t tpWorldSize, int64_t yShardType, aclTensor* out,
    uint64_t* workspaceSize, aclOpExecutor** executor);

// Queues the planned work on the stream and returns, without waiting for the other ranks.
ACLNN_API aclnnStatus aclnnBatchMatMulReduceScatterAlltoAll(void* workspace, uint64_t workspaceSize,
                                                            aclOpExecutor* executor, aclrtStream stream);
}

#endif
