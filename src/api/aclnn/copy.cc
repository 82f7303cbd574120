// The doors of the operators that copy.
#include "ops/copy/copy.h"
#include "aclnnop_headers.h"
#include "api/aclnn/required.h"
#include "api/formats.h"

using namespace foothill;

aclnnStatus aclnnCastGetWorkspaceSize(const aclTensor* self, aclDataType dtype, aclTensor* out, uint64_t* workspaceSize,
                                      aclOpExecutor** executor) {
  return PlanOperator("aclnnCast", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanCast(input, static_cast<DType>(NumberOf(dtype)), RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnCast)

aclnnStatus aclnnInplaceCopyGetWorkspaceSize(aclTensor* selfRef, const aclTensor* src, uint64_t* workspaceSize,
                                             aclOpExecutor** executor) {
  return PlanOperator("aclnnInplaceCopy", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView output = OverwrittenTensor(call, selfRef, "selfRef");
    PlanInplaceCopy(output, RequiredTensor(call, src, "src"), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnInplaceCopy)

aclnnStatus aclnnPermuteGetWorkspaceSize(const aclTensor* self, const aclIntArray* dims, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnPermute", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanPermute(input, RequiredArray(dims, "dims"), RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnPermute)

aclnnStatus aclnnSliceGetWorkspaceSize(const aclTensor* self, int64_t dim, int64_t start, int64_t end, int64_t step,
                                       aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnSlice", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanSlice(input, dim, start, end, step, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnSlice)

aclnnStatus aclnnRepeatGetWorkspaceSize(const aclTensor* self, const aclIntArray* repeats, aclTensor* out,
                                        uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnRepeat", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanRepeat(input, RequiredArray(repeats, "repeats"), RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnRepeat)

aclnnStatus aclnnRepeatInterleaveIntWithDimGetWorkspaceSize(const aclTensor* self, int64_t repeats, int64_t dim,
                                                            int64_t outputSize, aclTensor* out, uint64_t* workspaceSize,
                                                            aclOpExecutor** executor) {
  return PlanOperator("aclnnRepeatInterleaveIntWithDim", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanRepeatEach(input, repeats, dim, outputSize, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnRepeatInterleaveIntWithDim)

aclnnStatus aclnnRepeatInterleaveIntGetWorkspaceSize(const aclTensor* self, int64_t repeats, int64_t outputSize,
                                                     aclTensor* out, uint64_t* workspaceSize,
                                                     aclOpExecutor** executor) {
  return PlanOperator("aclnnRepeatInterleaveInt", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanRepeatEach(input, repeats, std::nullopt, outputSize, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnRepeatInterleaveInt)

aclnnStatus aclnnCatGetWorkspaceSize(const aclTensorList* tensors, int64_t dim, aclTensor* out, uint64_t* workspaceSize,
                                     aclOpExecutor** executor) {
  return PlanOperator("aclnnCat", workspaceSize, executor, [&](OperatorCall& call) {
    const auto inputs = call.TensorList(tensors, "tensors");
    PlanCat(Required(inputs, "tensors"), dim, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnCat)

aclnnStatus aclnnRollGetWorkspaceSize(const aclTensor* x, const aclIntArray* shifts, const aclIntArray* dims,
                                      aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnRoll", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, x, "x");
    PlanRoll(input, RequiredArray(shifts, "shifts"), RequiredArray(dims, "dims"),
             RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnRoll)

aclnnStatus aclnnConstantPadNdGetWorkspaceSize(const aclTensor* self, const aclIntArray* pad, const aclScalar* value,
                                               aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnConstantPadNd", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanConstantPad(input, RequiredArray(pad, "pad"), RequiredScalar(call, value, "value"),
                    RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnConstantPadNd)

aclnnStatus aclnnReflectionPad1dGetWorkspaceSize(const aclTensor* self, const aclIntArray* padding, aclTensor* out,
                                                 uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnReflectionPad1d", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    PlanReflectionPad(input, RequiredArray(padding, "padding"), RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnReflectionPad1d)
