#include "aclnnop/aclnn_block_sparse_attention_grad.h"
#include "api/aclnn/arguments.h"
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
  const auto plan = [&](const Policy& policy, Backend& backend) {
    const BlockSparseAttentionGradArguments arguments{
        .forward =
            {
                .query = OptionalTensor(query, "query"),
                .key = OptionalTensor(key, "key"),
                .value = OptionalTensor(value, "value"),
                .block_mask = OptionalTensor(blockSparseMaskOptional, "blockSparseMask"),
                .token_mask = OptionalTensor(attenMaskOptional, "attenMask"),
                .block_shape = OptionalIntArray(blockShapeOptional, "blockShape"),
                .query_lengths = OptionalIntArray(actualSeqLengthsOptional, "actualSeqLengths"),
                .key_lengths = OptionalIntArray(actualSeqLengthsKvOptional, "actualSeqLengthsKv"),
                .block_table = {},
                .query_layout = OptionalText(qInputLayout),
                .key_layout = OptionalText(kvInputLayout),
                .kv_heads = numKeyValueHeads,
                .mask_type = maskType,
                .scale = scaleValue,
                .tokens_before = preTokens,
                .tokens_after = nextTokens,
                .output = OptionalTensor(attentionOut, "attentionOut"),
                .lse = OptionalTensor(softmaxLse, "softmaxLse"),
            },
        .output_grad = OptionalTensor(dout, "dout"),
        .query_grad = OptionalTensor(dq, "dq"),
        .key_grad = OptionalTensor(dk, "dk"),
        .value_grad = OptionalTensor(dv, "dv"),
    };
    return PlanBlockSparseAttentionGrad(arguments, policy, backend);
  };
  return PlanOperator(
      "aclnnBlockSparseAttentionGrad",
      {dout, query, key, value, attentionOut, softmaxLse, blockSparseMaskOptional, attenMaskOptional, dq, dk, dv},
      workspaceSize, executor, plan);
}

aclnnStatus aclnnBlockSparseAttentionGrad(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                          aclrtStream stream) {
  return LaunchOperator(__func__, workspace, workspaceSize, executor, stream);
}
