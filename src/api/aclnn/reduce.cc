#include "ops/reduce/reduce.h"

#include "aclnnop/aclnn_argmax.h"
#include "aclnnop/aclnn_argsort.h"
#include "aclnnop/aclnn_cumsum.h"
#include "aclnnop/aclnn_mean.h"
#include "aclnnop/aclnn_norm.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "api/aclnn/named_operands.h"
#include "api/formats.h"

using namespace foothill;

aclnnStatus aclnnReduceSumGetWorkspaceSize(const aclTensor* self, const aclIntArray* dims, bool keepDims,
                                           aclDataType dtype, aclTensor* out, uint64_t* workspaceSize,
                                           aclOpExecutor** executor) {
  return PlanOperator("aclnnReduceSum", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    PlanReduceSum(input, {RequiredArray(dims, "dims"), "dims", keepDims}, static_cast<DType>(NumberOf(dtype)), output,
                  call);
  });
}

aclnnStatus aclnnMeanGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim, bool keepDim, aclDataType dtype,
                                      aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnMean", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    PlanMean(input, {RequiredArray(dim, "dim"), "dim", keepDim}, static_cast<DType>(NumberOf(dtype)), output, call);
  });
}

aclnnStatus aclnnNormGetWorkspaceSize(const aclTensor* self, const aclScalar* pScalar, const aclIntArray* dim,
                                      bool keepdim, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnNorm", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    const double power = RequiredScalar(call, pScalar, "pScalar").real;
    PlanVectorNorm(input, power, {RequiredArray(dim, "dim"), "dim", keepdim}, output, call);
  });
}

aclnnStatus aclnnArgMaxGetWorkspaceSize(const aclTensor* self, int64_t dim, bool keepdim, aclTensor* out,
                                        uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnArgMax", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    PlanArgMax(input, dim, keepdim, output, call);
  });
}

aclnnStatus aclnnCumsumGetWorkspaceSize(const aclTensor* self, int64_t dim, aclDataType dtype, aclTensor* out,
                                        uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnCumsum", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    PlanCumsum(input, dim, static_cast<DType>(NumberOf(dtype)), output, call);
  });
}

aclnnStatus aclnnArgsortGetWorkspaceSize(const aclTensor* self, int64_t dim, bool descending, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnArgsort", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    PlanArgsort(input, dim, descending, output, call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnReduceSum)
FOOTHILL_LAUNCH_DOOR(aclnnMean)
FOOTHILL_LAUNCH_DOOR(aclnnNorm)
FOOTHILL_LAUNCH_DOOR(aclnnArgMax)
FOOTHILL_LAUNCH_DOOR(aclnnCumsum)
FOOTHILL_LAUNCH_DOOR(aclnnArgsort)
