// Rotary position embedding. llama.cpp declares this operator itself, with a const output, so no other header may
// include this one.
#ifndef FOOTHILL_ACLNNOP_ROTARY_POSITION_EMBEDDING_H
#define FOOTHILL_ACLNNOP_ROTARY_POSITION_EMBEDDING_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// out = x * cos + rotated(x) * sin. mode pairs the last dim's elements: 0 by halves, 1 as neighbours, 2 by quarters,
// 3 as neighbours whose results go to the two halves.
ACLNN_API aclnnStatus aclnnRotaryPositionEmbeddingGetWorkspaceSize(const aclTensor* x, const aclTensor* cos,
                                                                   const aclTensor* sin, int64_t mode, aclTensor* out,
                                                                   uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnRotaryPositionEmbedding(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                                   aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
