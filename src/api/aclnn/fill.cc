// The doors of the operators that fill.
#include "aclnnop_headers.h"
#include "api/aclnn/required.h"
#include "ops/copy/copy.h"

using namespace foothill;

aclnnStatus aclnnInplaceFillScalarGetWorkspaceSize(aclTensor* selfRef, const aclScalar* value, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return PlanOperator("aclnnInplaceFillScalar", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView output = OverwrittenTensor(call, selfRef, "selfRef");
    PlanFill(output, RequiredScalar(call, value, "value"), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnInplaceFillScalar)

aclnnStatus aclnnInplaceZeroGetWorkspaceSize(aclTensor* selfRef, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnInplaceZero", workspaceSize, executor, [&](OperatorCall& call) {
    PlanFill(OverwrittenTensor(call, selfRef, "selfRef"), {.type = DType::kInt64}, call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnInplaceZero)

aclnnStatus aclnnArangeGetWorkspaceSize(const aclScalar* start, const aclScalar* end, const aclScalar* step,
                                        aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnArange", workspaceSize, executor, [&](OperatorCall& call) {
    const std::array range = {RequiredScalar(call, start, "start"), RequiredScalar(call, end, "end"),
                              RequiredScalar(call, step, "step")};
    PlanArange(range[0], range[1], range[2], RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnArange)

aclnnStatus aclnnTrilGetWorkspaceSize(const aclTensor* self, int64_t diagonal, aclTensor* out, uint64_t* workspaceSize,
                                      aclOpExecutor** executor) {
  return PlanOperator("aclnnTril", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanTriangle(Triangle::kLower, input, diagonal, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnTril)

aclnnStatus aclnnInplaceTrilGetWorkspaceSize(const aclTensor* selfRef, int64_t diagonal, uint64_t* workspaceSize,
                                             aclOpExecutor** executor) {
  return PlanOperator("aclnnInplaceTril", workspaceSize, executor, [&](OperatorCall& call) {
    PlanTriangle(Triangle::kLower, RequiredTensor(call, selfRef, "selfRef", Usage::kUpdate), diagonal, std::nullopt,
                 call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnInplaceTril)

aclnnStatus aclnnTriuGetWorkspaceSize(const aclTensor* self, int64_t diagonal, aclTensor* out, uint64_t* workspaceSize,
                                      aclOpExecutor** executor) {
  return PlanOperator("aclnnTriu", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanTriangle(Triangle::kUpper, input, diagonal, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnTriu)

aclnnStatus aclnnInplaceTriuGetWorkspaceSize(aclTensor* selfRef, int64_t diagonal, uint64_t* workspaceSize,
                                             aclOpExecutor** executor) {
  return PlanOperator("aclnnInplaceTriu", workspaceSize, executor, [&](OperatorCall& call) {
    PlanTriangle(Triangle::kUpper, RequiredTensor(call, selfRef, "selfRef", Usage::kUpdate), diagonal, std::nullopt,
                 call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnInplaceTriu)

aclnnStatus aclnnIndexFillTensorGetWorkspaceSize(const aclTensor* self, int64_t dim, const aclIntArray* index,
                                                 const aclScalar* value, aclTensor* out, uint64_t* workspaceSize,
                                                 aclOpExecutor** executor) {
  return PlanOperator("aclnnIndexFillTensor", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanIndexFill(input, dim, RequiredArray(index, "index"), RequiredScalar(call, value, "value"),
                  RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnIndexFillTensor)

aclnnStatus aclnnInplaceIndexFillTensorGetWorkspaceSize(aclTensor* selfRef, int64_t dim, const aclIntArray* index,
                                                        const aclScalar* value, uint64_t* workspaceSize,
                                                        aclOpExecutor** executor) {
  return PlanOperator("aclnnInplaceIndexFillTensor", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView output = OverwrittenTensor(call, selfRef, "selfRef");
    PlanIndexFill(output, dim, RequiredArray(index, "index"), RequiredScalar(call, value, "value"), std::nullopt, call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnInplaceIndexFillTensor)
