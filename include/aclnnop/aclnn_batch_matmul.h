// A batch of matrix products. Float types may be mixed. See docs/matmul.md.
#ifndef FOOTHILL_ACLNNOP_BATCH_MATMUL_H
#define FOOTHILL_ACLNNOP_BATCH_MATMUL_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// out [B, M, N] = self [B or 1, M, K] . mat2 [B or 1, K, N]
ACLNN_API aclnnStatus aclnnBatchMatMulGetWorkspaceSize(const aclTensor* self, const aclTensor* mat2, aclTensor* out,
                                                       int8_t cubeMathType, uint64_t* workspaceSize,
                                                       aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnBatchMatMul(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                       aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
