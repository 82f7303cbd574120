#include "aclnnop/aclnn_block_sparse_attention_grad.h"
#include "api/aclnn/executor.h"
#include "ops/block_sparse_attention/block_sparse_attention.h"

using namespace foothill;

aclnnStatus aclnnBlockSparseAttentionGradGetWorkspaceSize(
    const aclTensor* dout, const aclTensor* query, const aclTensor* key, const aclTensor* value,
    const aclTensor* attentionOut, const aclTensor* softmaxLse, const aclTensor* blockSparseMaskOptional,
    const aclTensor* attenMaskOptional, const aclIntArray* blockShapeOptional,
    const aclIntArray* actualSeqLengthsOptional, const aclIntArray* actualSeqLengthsKvOptional, char* qInputLayout,
    char* kvInputLayout, int64_t numKeyValueHeads, int64_t maskType, double scaleValue, int64_t preTokens,
    int64_t nextTokens, aclTensor* dq, aclTensor* dk, aclTensor* dv, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  const auto plan = [&](OperatorCall& call) {
    BlockSparseAttentionGradArguments arguments;
    BlockSparseAttentionArguments& forward = arguments.forward;
    arguments.output_grad = call.Tensor(dout, "dout");
    forward.query = call.Tensor(query, "query");
    forward.key = call.Tensor(key, "key");
    forward.value = call.Tensor(value, "value");
    forward.output = call.Tensor(attentionOut, "attentionOut");
    forward.lse = call.Tensor(softmaxLse, "softmaxLse");
    forward.block_mask = call.Tensor(blockSparseMaskOptional, "blockSparseMask");
    forward.token_mask = call.Tensor(attenMaskOptional, "attenMask");
    forward.block_shape = OptionalIntArray(blockShapeOptional, "blockShape");
    forward.query_lengths = OptionalIntArray(actualSeqLengthsOptional, "actualSeqLengths");
    forward.key_lengths = OptionalIntArray(actualSeqLengthsKvOptional, "actualSeqLengthsKv");
    forward.query_layout = OptionalText(qInputLayout);
    forward.key_layout = OptionalText(kvInputLayout);
    forward.kv_heads = numKeyValueHeads;
    forward.mask_type = maskType;
    forward.scale = scaleValue;
    forward.tokens_before = preTokens;
    forward.tokens_after = nextTokens;
    forward.lse_flag = 1;
    arguments.query_grad = call.Tensor(dq, "dq", Usage::kWrite);
    arguments.key_grad = call.Tensor(dk, "dk", Usage::kWrite);
    arguments.value_grad = call.Tensor(dv, "dv", Usage::kWrite);
    PlanBlockSparseAttentionGrad(arguments, call);
  };
  return PlanOperator("aclnnBlockSparseAttentionGrad", workspaceSize, executor, plan);
}

aclnnStatus aclnnBlockSparseAttentionGrad(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                          aclrtStream stream) {
  return LaunchOperator(__func__, workspace, workspaceSize, executor, stream);
}
