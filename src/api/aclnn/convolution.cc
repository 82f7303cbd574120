#include "ops/convolution/convolution.h"

#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_im2col.h"
#include "api/aclnn/executor.h"
#include "api/aclnn/required.h"

using namespace foothill;

aclnnStatus aclnnConvolutionGetWorkspaceSize(const aclTensor* input, const aclTensor* weight, const aclTensor* bias,
                                             const aclIntArray* stride, const aclIntArray* padding,
                                             const aclIntArray* dilation, bool transposed,
                                             const aclIntArray* outputPadding, int64_t groups, aclTensor* output,
                                             int8_t cubeMathType, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnConvolution", workspaceSize, executor, [&](OperatorCall& call) {
    PlanConvolution({.input = RequiredTensor(call, input, "input"),
                     .weight = RequiredTensor(call, weight, "weight"),
                     .bias = call.Tensor(bias, "bias"),
                     .stride = RequiredArray(stride, "stride"),
                     .padding = RequiredArray(padding, "padding"),
                     .dilation = RequiredArray(dilation, "dilation"),
                     .transposed = transposed,
                     .output_padding = OptionalIntArray(outputPadding, "outputPadding"),
                     .groups = groups,
                     .output = RequiredTensor(call, output, "output", Usage::kWrite),
                     .cube_math_type = cubeMathType},
                    call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnConvolution)

aclnnStatus aclnnIm2colGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelSize,
                                        const aclIntArray* dilation, const aclIntArray* padding,
                                        const aclIntArray* stride, aclTensor* out, uint64_t* workspaceSize,
                                        aclOpExecutor** executor) {
  return PlanOperator("aclnnIm2col", workspaceSize, executor, [&](OperatorCall& call) {
    PlanIm2col({RequiredTensor(call, self, "self"), RequiredArray(kernelSize, "kernelSize"),
                RequiredArray(dilation, "dilation"), RequiredArray(padding, "padding"), RequiredArray(stride, "stride"),
                RequiredTensor(call, out, "out", Usage::kWrite)},
               call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnIm2col)
