// The GeGLU gate.
#ifndef FOOTHILL_ACLNNOP_GEGLU_H
#define FOOTHILL_ACLNNOP_GEGLU_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// outGelu = gelu of the first half along dim if activateLeft, else of the second. out = outGelu * the other half.
// approximate is 0 for the erf form and 1 for the tanh form.
ACLNN_API aclnnStatus aclnnGeGluV3GetWorkspaceSize(const aclTensor* self, int64_t dim, int64_t approximate,
                                                   bool activateLeft, aclTensor* out, aclTensor* outGelu,
                                                   uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnGeGluV3(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
