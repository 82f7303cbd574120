// The doors of the operators that follow numbers in device memory.
#include "ops/index/index.h"
#include "aclnnop_headers.h"
#include "api/aclnn/required.h"

using namespace foothill;

aclnnStatus aclnnGatherV2GetWorkspaceSize(const aclTensor* self, int64_t dim, const aclTensor* index, aclTensor* out,
                                          uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnGatherV2", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    const TensorView places = RequiredTensor(call, index, "index");
    PlanGather(input, dim, places, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnGatherV2)

aclnnStatus aclnnIndexSelectGetWorkspaceSize(const aclTensor* self, int64_t dim, const aclTensor* index, aclTensor* out,
                                             uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnIndexSelect", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    const TensorView places = RequiredTensor(call, index, "index");
    PlanIndexSelect(input, dim, places, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnIndexSelect)

aclnnStatus aclnnEmbeddingGetWorkspaceSize(const aclTensor* weight, const aclTensor* indices, aclTensor* out,
                                           uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnEmbedding", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView table = RequiredTensor(call, weight, "weight");
    const TensorView places = RequiredTensor(call, indices, "indices");
    PlanEmbedding(table, places, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnEmbedding)

aclnnStatus aclnnIndexCopyGetWorkspaceSize(aclTensor* selfRef, int64_t dim, const aclTensor* index,
                                           const aclTensor* source, aclTensor* outRef, uint64_t* workspaceSize,
                                           aclOpExecutor** executor) {
  return PlanOperator("aclnnIndexCopy", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, selfRef, "selfRef");
    const TensorView places = RequiredTensor(call, index, "index");
    const TensorView slices = RequiredTensor(call, source, "source");
    PlanIndexCopy(input, dim, places, slices, RequiredTensor(call, outRef, "outRef", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnIndexCopy)

aclnnStatus aclnnInplaceIndexCopyGetWorkspaceSize(aclTensor* selfRef, int64_t dim, const aclTensor* index,
                                                  const aclTensor* source, uint64_t* workspaceSize,
                                                  aclOpExecutor** executor) {
  return PlanOperator("aclnnInplaceIndexCopy", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView output = OverwrittenTensor(call, selfRef, "selfRef");
    const TensorView places = RequiredTensor(call, index, "index");
    PlanIndexCopy(output, dim, places, RequiredTensor(call, source, "source"), std::nullopt, call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnInplaceIndexCopy)

aclnnStatus aclnnRepeatInterleaveWithDimGetWorkspaceSize(const aclTensor* self, const aclTensor* repeats, int64_t dim,
                                                         int64_t outputSize, aclTensor* out, uint64_t* workspaceSize,
                                                         aclOpExecutor** executor) {
  return PlanOperator("aclnnRepeatInterleaveWithDim", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    const TensorView counts = RequiredTensor(call, repeats, "repeats");
    PlanRepeatByCounts(input, counts, dim, outputSize, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnRepeatInterleaveWithDim)

aclnnStatus aclnnRepeatInterleaveGetWorkspaceSize(const aclTensor* self, const aclTensor* repeats, int64_t outputSize,
                                                  aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnRepeatInterleave", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView input = RequiredTensor(call, self, "self");
    const TensorView counts = RequiredTensor(call, repeats, "repeats");
    PlanRepeatByCounts(input, counts, std::nullopt, outputSize, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnRepeatInterleave)
