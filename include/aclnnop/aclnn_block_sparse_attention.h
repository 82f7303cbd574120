// Attention in which each block of queries sees only the key blocks that a mask keeps.
#ifndef FOOTHILL_ACLNNOP_BLOCK_SPARSE_ATTENTION_H
#define FOOTHILL_ACLNNOP_BLOCK_SPARSE_ATTENTION_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

extern "C" {

// Checks the arguments and plans the work. Reads no device memory.
ACLNN_API aclnnStatus aclnnBlockSparseAttentionGetWorkspaceSize(
    const aclTensor* query, const aclTensor* key, const aclTensor* value, const aclTensor* blockSparseMaskOptional,
    const aclTensor* attenMaskOptional, const aclIntArray* blockShapeOptional,
    const aclIntArray* actualSeqLengthsOptional, const aclIntArray* actualSeqLengthsKvOptional,
    const aclTensor* blockTableOptional, char* qInputLayout, char* kvInputLayout, int64_t numKeyValueHeads,
    int64_t maskType, double scaleValue, int64_t innerPrecise, int64_t blockSize, int64_t preTokens, int64_t nextTokens,
    int64_t softmaxLseFlag, aclTensor* attentionOut, aclTensor* softmaxLseOptional, uint64_t* workspaceSize,
    aclOpExecutor** executor);

// Queues the planned work on the stream and returns.
ACLNN_API aclnnStatus aclnnBlockSparseAttention(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                                aclrtStream stream);
}

#endif
