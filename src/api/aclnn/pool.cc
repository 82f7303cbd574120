#include "ops/pool/pool.h"

#include "aclnnop/aclnn_avgpool2d.h"
#include "aclnnop/aclnn_max_pool.h"
#include "aclnnop/aclnn_upsample_nearest_2d.h"
#include "api/aclnn/named_operands.h"

using namespace foothill;

aclnnStatus aclnnAvgPool2dGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelSize,
                                           const aclIntArray* strides, const aclIntArray* paddings, bool ceilMode,
                                           bool countIncludePad, int64_t divisorOverride, int8_t cubeMathType,
                                           aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnAvgPool2d", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    // It only permits less precision.
    if (cubeMathType < 0 || cubeMathType > 3) Refuse("cubeMathType is {}, expected 0 to 3", int{cubeMathType});
    const PoolWindows windows{RequiredArray(kernelSize, "kernelSize"), RequiredArray(strides, "strides"),
                              RequiredArray(paddings, "paddings"), ceilMode};
    PlanAveragePool(input, windows, countIncludePad, divisorOverride, output, call);
  });
}

aclnnStatus aclnnMaxPoolGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelShape,
                                         const aclIntArray* strides, int64_t autoPad, const aclIntArray* pads,
                                         const aclIntArray* dilations, int64_t ceilMode, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnMaxPool", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    const PoolWindows windows{RequiredArray(kernelShape, "kernelShape"), RequiredArray(strides, "strides"),
                              RequiredArray(pads, "pads"), ceilMode != 0};
    PlanMaxPool(input, windows, autoPad, RequiredArray(dilations, "dilations"), output, call);
  });
}

aclnnStatus aclnnUpsampleNearest2dGetWorkspaceSize(const aclTensor* self, const aclIntArray* outputSize, aclTensor* out,
                                                   uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnUpsampleNearest2d", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    PlanNearest(input, RequiredArray(outputSize, "outputSize"), output, call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnAvgPool2d)
FOOTHILL_LAUNCH_DOOR(aclnnMaxPool)
FOOTHILL_LAUNCH_DOOR(aclnnUpsampleNearest2d)
