// Cross entropy between logits and probabilities, with its gradient.
#ifndef FOOTHILL_ACLNNOP_SOFTMAX_CROSS_ENTROPY_WITH_LOGITS_H
#define FOOTHILL_ACLNNOP_SOFTMAX_CROSS_ENTROPY_WITH_LOGITS_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// For inputs [R, C]: loss [R] = -sum labels * log softmax(features), backprop = softmax(features) - labels.
ACLNN_API aclnnStatus aclnnSoftmaxCrossEntropyWithLogitsGetWorkspaceSize(const aclTensor* features,
                                                                         const aclTensor* labels, const aclTensor* loss,
                                                                         const aclTensor* backprop,
                                                                         uint64_t* workspaceSize,
                                                                         aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnSoftmaxCrossEntropyWithLogits(void* workspace, uint64_t workspaceSize,
                                                         aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
