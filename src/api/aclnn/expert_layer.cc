#include "ops/expert_layer/expert_layer.h"

#include "aclnnop/aclnn_all_to_all_all_gather_batch_matmul.h"
#include "aclnnop/aclnn_batch_matmul_reduce_scatter_all_to_all.h"
#include "api/aclnn/executor.h"
#include "runtime/context.h"

using namespace foothill;

namespace {

ExpertArguments ReadExpertArguments(OperatorCall& call, const aclTensor* x, const aclTensor* weight,
                                    const aclTensor* bias, const char* group_ep, const char* group_tp, int64_t ep,
                                    int64_t tp, int64_t shard_type, const aclTensor* output,
                                    std::string_view output_name) {
  const auto context = Context::TryCurrent();
  return {.x = call.Tensor(x, "x"),
          .weight = call.Tensor(weight, "weight"),
          .bias = call.Tensor(bias, "bias"),
          .group_ep = OptionalText(group_ep),
          .group_tp = OptionalText(group_tp),
          .device = context ? std::optional(context->device()) : std::nullopt,
          .ep = ep,
          .tp = tp,
          .shard_type = shard_type,
          .output = call.Tensor(output, output_name, Usage::kWrite)};
}

}  // namespace

aclnnStatus aclnnAlltoAllAllGatherBatchMatMulGetWorkspaceSize(const aclTensor* x, const aclTensor* weight,
                                                              const aclTensor* biasOptional, const char* groupEp,
                                                              const char* groupTp, int64_t epWorldSize,
                                                              int64_t tpWorldSize, int64_t xShardType, int64_t actType,
                                                              aclTensor* y1Out, aclTensor* y2OutOptional,
                                                              aclTensor* y3OutOptional, uint64_t* workspaceSize,
                                                              aclOpExecutor** executor) {
  const auto plan = [&](OperatorCall& call) {
    const ExpertArguments arguments = ReadExpertArguments(call, x, weight, biasOptional, groupEp, groupTp, epWorldSize,
                                                          tpWorldSize, xShardType, y1Out, "y1Out");
    const auto gathered = call.Tensor(y2OutOptional, "y2Out", Usage::kWrite);
    PlanAllToAllAllGatherBatchMatMul(arguments, actType, gathered, call.Tensor(y3OutOptional, "y3Out", Usage::kWrite),
                                     call);
  };
  return PlanOperator("aclnnAlltoAllAllGatherBatchMatMul", workspaceSize, executor, plan);
}

aclnnStatus aclnnAlltoAllAllGatherBatchMatMul(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                              aclrtStream stream) {
  return LaunchOperator(__func__, workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnBatchMatMulReduceScatterAlltoAllGetWorkspaceSize(const aclTensor* x, const aclTensor* weight,
                                                                  const aclTensor* biasOptional, const char* groupEp,
                                                                  const char* groupTp, int64_t epWorldSize,
                                                                  int64_t tpWorldSize, int64_t yShardType,
                                                                  aclTensor* out, uint64_t* workspaceSize,
                                                                  aclOpExecutor** executor) {
  const auto plan = [&](OperatorCall& call) {
    PlanBatchMatMulReduceScatterAllToAll(ReadExpertArguments(call, x, weight, biasOptional, groupEp, groupTp,
                                                             epWorldSize, tpWorldSize, yShardType, out, "out"),
                                         call);
  };
  return PlanOperator("aclnnBatchMatMulReduceScatterAlltoAll", workspaceSize, executor, plan);
}

aclnnStatus aclnnBatchMatMulReduceScatterAlltoAll(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                                  aclrtStream stream) {
  return LaunchOperator(__func__, workspace, workspaceSize, executor, stream);
}
