#include "ops/fused_inference/fused_inference.h"

#include "aclnnop/aclnn_fused_infer_attention_score_v2.h"
#include "api/aclnn/required.h"

using namespace foothill;

namespace {

// A null tensor is still read, since aclSetTensorAddr counts it.
void RefuseQuantisedForm(OperatorCall& call, const aclTensor* tensor, std::string_view name) {
  if (call.Tensor(tensor, name))
    Refuse("{} is given, expected null: Foothill has no quantised form of this operator", name);
}

// It means nothing without its lengths.
void RefuseLeftPadding(OperatorCall& call, const aclTensor* tensor, std::string_view name, bool has_lengths) {
  if (call.Tensor(tensor, name) && has_lengths)
    Refuse("{} is given, expected null: Foothill has no left padding", name);
}

}  // namespace

aclnnStatus aclnnFusedInferAttentionScoreV2GetWorkspaceSize(
    const aclTensor* query, const aclTensorList* key, const aclTensorList* value, const aclTensor* pseShiftOptional,
    const aclTensor* attenMaskOptional, const aclIntArray* actualSeqLengthsOptional,
    const aclIntArray* actualSeqLengthsKvOptional, const aclTensor* deqScale1Optional,
    const aclTensor* quantScale1Optional, const aclTensor* deqScale2Optional, const aclTensor* quantScale2Optional,
    const aclTensor* quantOffset2Optional, const aclTensor* antiquantScaleOptional,
    const aclTensor* antiquantOffsetOptional, const aclTensor* blockTableOptional,
    const aclTensor* queryPaddingSizeOptional, const aclTensor* kvPaddingSizeOptional,
    const aclTensor* keyAntiquantScaleOptional, const aclTensor* keyAntiquantOffsetOptional,
    const aclTensor* valueAntiquantScaleOptional, const aclTensor* valueAntiquantOffsetOptional,
    const aclTensor* keySharedPrefixOptional, const aclTensor* valueSharedPrefixOptional,
    const aclIntArray* actualSharedPrefixLenOptional, int64_t numHeads, double scaleValue, int64_t preTokens,
    int64_t nextTokens, char* inputLayout, int64_t numKeyValueHeads, int64_t sparseMode, int64_t innerPrecise,
    int64_t blockSize, int64_t /*antiquantMode*/, bool softmaxLseFlag, int64_t /*keyAntiquantMode*/,
    int64_t /*valueAntiquantMode*/, const aclTensor* attentionOut, const aclTensor* softmaxLse, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return PlanOperator("aclnnFusedInferAttentionScoreV2", workspaceSize, executor, [&](OperatorCall& call) {
    FusedInference fused;
    fused.query = RequiredTensor(call, query, "query");
    fused.keys = Required(call.TensorList(key, "key"), "key");
    fused.values = Required(call.TensorList(value, "value"), "value");
    fused.pse_shift = call.Tensor(pseShiftOptional, "pseShift");
    fused.mask = call.Tensor(attenMaskOptional, "attenMask");
    fused.query_lengths = OptionalIntArray(actualSeqLengthsOptional, "actualSeqLengths");
    fused.key_lengths = OptionalIntArray(actualSeqLengthsKvOptional, "actualSeqLengthsKv");
    RefuseQuantisedForm(call, deqScale1Optional, "deqScale1");
    RefuseQuantisedForm(call, quantScale1Optional, "quantScale1");
    RefuseQuantisedForm(call, deqScale2Optional, "deqScale2");
    RefuseQuantisedForm(call, quantScale2Optional, "quantScale2");
    RefuseQuantisedForm(call, quantOffset2Optional, "quantOffset2");
    RefuseQuantisedForm(call, antiquantScaleOptional, "antiquantScale");
    RefuseQuantisedForm(call, antiquantOffsetOptional, "antiquantOffset");
    fused.block_table = call.Tensor(blockTableOptional, "blockTable");
    RefuseLeftPadding(call, queryPaddingSizeOptional, "queryPaddingSize", fused.query_lengths.has_value());
    RefuseLeftPadding(call, kvPaddingSizeOptional, "kvPaddingSize", fused.key_lengths.has_value());
    RefuseQuantisedForm(call, keyAntiquantScaleOptional, "keyAntiquantScale");
    RefuseQuantisedForm(call, keyAntiquantOffsetOptional, "keyAntiquantOffset");
    RefuseQuantisedForm(call, valueAntiquantScaleOptional, "valueAntiquantScale");
    RefuseQuantisedForm(call, valueAntiquantOffsetOptional, "valueAntiquantOffset");
    fused.key_prefix = call.Tensor(keySharedPrefixOptional, "keySharedPrefix");
    fused.value_prefix = call.Tensor(valueSharedPrefixOptional, "valueSharedPrefix");
    fused.prefix_length = OptionalIntArray(actualSharedPrefixLenOptional, "actualSharedPrefixLen");
    fused.heads = numHeads;
    fused.kv_heads = numKeyValueHeads;
    fused.scale = scaleValue;
    fused.pre_tokens = preTokens;
    fused.next_tokens = nextTokens;
    fused.layout = Required(OptionalText(inputLayout), "inputLayout");
    fused.sparse_mode = sparseMode;
    fused.inner_precise = innerPrecise;
    fused.block_size = blockSize;
    fused.output = RequiredTensor(call, attentionOut, "attentionOut", Usage::kWrite);
    fused.lse = call.Tensor(softmaxLseFlag ? softmaxLse : nullptr, "softmaxLse", Usage::kWrite);
    if (softmaxLseFlag) Required(fused.lse, "softmaxLse");
    PlanFusedInference(fused, call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnFusedInferAttentionScoreV2)
