// Preparing a weight for the matrix products. Foothill's products read every weight where it lies.
#ifndef FOOTHILL_ACLNNOP_TRANS_MATMUL_WEIGHT_H
#define FOOTHILL_ACLNNOP_TRANS_MATMUL_WEIGHT_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#ifdef __cplusplus
extern "C" {
#endif

// Checks the weight, and changes neither its data nor its descriptor.
ACLNN_API aclnnStatus aclnnTransMatmulWeightGetWorkspaceSize(aclTensor* mmWeightRef, uint64_t* workspaceSize,
                                                             aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnTransMatmulWeight(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                             aclrtStream stream);

// The elements that Ascend's own layout needs for a weight of this shape and type.
ACLNN_API aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray* tensorShape, aclDataType dataType,
                                                       uint64_t* weightTensorSize);

// The same for a 16-bit type.
ACLNN_API aclnnStatus aclnnCalculateMatmulWeightSize(const aclIntArray* tensorShape, uint64_t* weightTensorSize);

#ifdef __cplusplus
}
#endif

#endif
