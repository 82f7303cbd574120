// The sum of a list of tensors, element by element. The sum along dims is in aclnn_reduce_sum.h.
#ifndef FOOTHILL_ACLNNOP_SUM_H
#define FOOTHILL_ACLNNOP_SUM_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// out = tensors[0] + tensors[1] + ..., from the left. They broadcast, and have out's type.
ACLNN_API aclnnStatus aclnnSumGetWorkspaceSize(const aclTensorList* tensors, aclTensor* out, uint64_t* workspaceSize,
                                               aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnSum(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
