#include "ops/block_sparse_attention/block_sparse_attention.h"

#include "aclnnop/aclnn_block_sparse_attention.h"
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
  const auto plan = [&](OperatorCall& call) {
    const BlockSparseAttentionArguments arguments{
        .query = call.Tensor(query, "query"),
        .key = call.Tensor(key, "key"),
        .value = call.Tensor(value, "value"),
        .block_mask = call.Tensor(blockSparseMaskOptional, "blockSparseMask"),
        .token_mask = call.Tensor(attenMaskOptional, "attenMask"),
        .block_shape = OptionalIntArray(blockShapeOptional, "blockShape"),
        .query_lengths = OptionalIntArray(actualSeqLengthsOptional, "actualSeqLengths"),
        .key_lengths = OptionalIntArray(actualSeqLengthsKvOptional, "actualSeqLengthsKv"),
        .block_table = call.Tensor(blockTableOptional, "blockTable"),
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
        .output = call.Tensor(attentionOut, "attentionOut", Usage::kWrite),
        .lse = call.Tensor(softmaxLseFlag == 1 ? softmaxLseOptional : nullptr, "softmaxLse", Usage::kWrite),
    };
    PlanBlockSparseAttention(arguments, call);
  };
  return PlanOperator("aclnnBlockSparseAttention", workspaceSize, executor, plan);
}

aclnnStatus aclnnBlockSparseAttention(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                      aclrtStream stream) {
  return LaunchOperator(__func__, workspace, workspaceSize, executor, stream);
}
