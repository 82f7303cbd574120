// The gradients of aclnnBlockSparseAttention's output with respect to query, key and value.
#ifndef FOOTHILL_ACLNNOP_BLOCK_SPARSE_ATTENTION_GRAD_H
#define FOOTHILL_ACLNNOP_BLOCK_SPARSE_ATTENTION_GRAD_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

extern "C" {

// Takes the forward call's arguments, its two results, and the gradient `dout` of its output. Reads no device memory.
ACLNN_API aclnnStatus aclnnBlockSparseAttentionGradGetWorkspaceSize(
    const aclTensor* dout, const aclTensor* query, const aclTensor* key, const aclTensor* value,
    const aclTensor* attentionOut, const aclTensor* softmaxLse, const aclTensor* blockSparseMaskOptional,
    const aclTensor* attenMaskOptional, const aclIntArray* blockShapeOptional,
    const aclIntArray* actualSeqLengthsOptional, const aclIntArray* actualSeqLengthsKvOptional, char* qInputLayout,
    char* kvInputLayout, int64_t numKeyValueHeads, int64_t maskType, double scaleValue, int64_t preTokens,
    int64_t nextTokens, aclTensor* dq, aclTensor* dk, aclTensor* dv, uint64_t* workspaceSize, aclOpExecutor** executor);

// Queues the planned work on the stream and returns.
ACLNN_API aclnnStatus aclnnBlockSparseAttentionGrad(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                                    aclrtStream stream);
}

#endif
