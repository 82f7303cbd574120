// Normalisation by the root mean square.
#ifndef FOOTHILL_ACLNNOP_RMS_NORM_H
#define FOOTHILL_ACLNNOP_RMS_NORM_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// Over gamma's dims, which end x's shape: rstdOut = 1 / sqrt(mean(x^2) + epsilon), yOut = x * rstdOut * gamma.
ACLNN_API aclnnStatus aclnnRmsNormGetWorkspaceSize(const aclTensor* x, const aclTensor* gamma, double epsilon,
                                                   const aclTensor* yOut, const aclTensor* rstdOut,
                                                   uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnRmsNorm(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
