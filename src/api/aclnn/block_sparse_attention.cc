#include "ops/block_sparse_attention/block_sparse_attention.h"

#include "aclnnop/aclnn_block_sparse_attention.h"
#include "api/aclnn/arguments.h"
#include "api/aclnn/executor.h"

using namespace foothill;

aclnnStatus aclnnBlockSparseAttentionGetWorkspaceSize(
    const aclTensor* query, const aclTensor* key, const aclTensor* value, const aclTensor* blockSparseMaskOptional,
    const aclTensor* attenMaskOptional, const aclIntArray* blockShapeOptional,
    const aclIntArray* actualSeqLengthsOptional, const aclIntArray* actualSeqLengthsKvOptional,
    const aclTensor* blockTableOptional, char* qInputLayout, char* kvInputLayout, int64_t numKeyValueHeads,
    int64_t maskType, double scaleValue, int64_t innerPrecise, int64_t blockSize, int64_t preTokens, int64_t nextTokens,
    int64_t softmaxLseFlag, aclTensor* attentionOut, aclTensor* softmaxLseOptional, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  const aclTensor* lse = softmaxLseFlag == 1 ? softmaxLseOptional : nullptr;
  const auto plan = [&](const Policy& policy, Backend& backend) {
    const BlockSparseAttentionArguments arguments{
        .query = OptionalTensor(query, "query"),
        .key = OptionalTensor(key, "key"),
        .value = OptionalTensor(value, "value"),
        .block_mask = OptionalTensor(blockSparseMaskOptional, "blockSparseMask"),
        .token_mask = OptionalTensor(attenMaskOptional, "attenMask"),
        .block_shape = OptionalIntArray(blockShapeOptional, "blockShape"),
        .query_lengths = OptionalIntArray(actualSeqLengthsOptional, "actualSeqLengths"),
        .key_lengths = OptionalIntArray(actualSeqLengthsKvOptional, "actualSeqLengthsKv"),
        .block_table = OptionalTensor(blockTableOptional, "blockTable"),
        .query_layout = OptionalText(qInputLayout),
        .key_layout = OptionalText(kvInputLayout),
        .kv_heads = numKeyValueHeads,
        .mask_type = maskType,
        .scale = scaleValue,
        .inner_precise = innerPrecise,
        .page_size = blockSize,
        .tokens_before = preTokens,
        .tokens_after = nextTokens,
        .lse_flag = softmaxLseFlag,
        .output = OptionalTensor(attentionOut, "attentionOut"),
        .lse = OptionalTensor(lse, "softmaxLse"),
    };
    return PlanBlockSparseAttention(arguments, policy, backend);
  };
  return PlanOperator(
      "aclnnBlockSparseAttention",
      {query, key, value, blockSparseMaskOptional, attenMaskOptional, blockTableOptional, attentionOut, lse},
      workspaceSize, executor, plan);
}

aclnnStatus aclnnBlockSparseAttention(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                      aclrtStream stream) {
  return LaunchOperator(__func__, workspace, workspaceSize, executor, stream);
}
