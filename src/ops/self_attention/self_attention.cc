#include "ops/self_attention/self_attention.h"

#include "ops/atb_refusal.h"
#include "ops/self_attention/heads.h"
#include "ops/self_attention/mask.h"

namespace foothill {
namespace {

void CheckFactors(const TensorView& vector, std::string_view name, DType type, bool half_too, atb::Status bad_rank) {
  if (!half_too || vector.type != DType::kFloat16) {
    CheckAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, [&] { CheckType(vector, name, type); });
  }
  if (vector.rank() != 1) RefuseAs(bad_rank, "{} is {}, expected 1 dim", name, ToString(vector.shape));
  if (!vector.contiguous()) Refuse("{} is strided, expected it dense", name);
}

// The slopes, the int8 scales and logN.
void CheckAllFactors(const SelfAttentionParam& param, const SelfAttentionInputs& inputs, DType output_type,
                     const Policy& policy) {
  const SelfAttentionFeatures has(param);
  const auto by_head = [&](const std::optional<TensorView>& given, std::string_view name, DType type) {
    const bool slopes = &given == &inputs.slopes;
    const TensorView& vector = Required(given, name);
    CheckFactors(vector, name, type, slopes, slopes ? atb::ERROR_INVALID_TENSOR_SIZE : atb::ERROR_INVALID_TENSOR_DIM);
    CheckAs(atb::ERROR_INVALID_TENSOR_DIM, [&] { CheckShape(vector, name, {param.headNum}, "[headNum]"); });
    return vector.type;
  };
  const auto check_pairing = [&](DType type, bool on_chips_of_half_factors) {
    if (type != DType::kFloat16 || (output_type == DType::kFloat16 && on_chips_of_half_factors)) return;
    policy.Unportable(
        "Ascend takes FLOAT16 slopes or logN only with FLOAT16 data, and not with left-aligned ALiBi or "
        "KERNELTYPE_EXP_M8V2");
  };
  if (has.slopes) {
    check_pairing(by_head(inputs.slopes, "slopes", DType::kFloat32),
                  param.maskType != SelfAttentionParam::MASK_TYPE_ALIBI_COMPRESS_LEFT_ALIGN);
  }
  if (has.log_n) {
    const TensorView& log_n = Required(inputs.log_n, "logN");
    CheckFactors(log_n, "logN", DType::kFloat32, true, atb::ERROR_INVALID_TENSOR_DIM);
    check_pairing(log_n.type, !has.approximate);
  }
  if (!has.int8) return;
  by_head(inputs.score_scales, "qkDescale", DType::kFloat32);
  by_head(inputs.output_scales, "vpvDescale", DType::kFloat32);
  if (inputs.score_offsets) by_head(inputs.score_offsets, "qkOffset", DType::kInt32);
  if (inputs.output_offsets) by_head(inputs.output_offsets, "vpvOffset", DType::kInt32);
  if (param.quantType == SelfAttentionParam::TYPE_QUANT_QKV_OFFLINE)
    by_head(inputs.weight_steps, "pScale", DType::kFloat32);
}

struct CheckedSelfAttention {
  CheckedSelfAttention(const SelfAttentionParam& param, const SelfAttentionInputs& inputs, const Policy& policy)
      : heads(param, inputs, policy), mask(param, inputs, heads.output().type, policy) {
    CheckAllFactors(param, inputs, heads.output().type, policy);
  }

  SelfAttentionHeads heads;
  SelfAttentionMask mask;
};

}  // namespace

TensorView InferSelfAttention(const SelfAttentionParam& param, const SelfAttentionInputs& inputs,
                              const Policy& policy) {
  return CheckedSelfAttention(param, inputs, policy).heads.output();
}

void PlanSelfAttention(const SelfAttentionParam& param, const SelfAttentionInputs& inputs, const TensorView& output,
                       PlanBuilder& builder) {
  CheckedSelfAttention checked(param, inputs, builder.policy());
  AttentionRequest request = checked.heads.Request(output);
  checked.mask.AddTo(request);
  if (const int64_t longest = LongestOf(*request.query_lengths); inputs.log_n && inputs.log_n->shape[0] < longest) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "logN is {}, expected an entry for each of {} queries",
             ToString(inputs.log_n->shape), longest);
  }
  const auto factors = [](const std::optional<TensorView>& vector) {
    return vector ? Factors{vector->data, vector->type} : Factors{};
  };
  request.modifiers.row_scales = factors(inputs.log_n);
  request.modifiers.head_scales = factors(inputs.score_scales);
  // Under ALiBi's strips, the mask holds the whole bias.
  if (PositionBias& bias = request.modifiers.position_bias; bias.distance != PositionBias::Distance::kNone) {
    bias.slopes = factors(inputs.slopes);
  }
  request.quantization = {factors(inputs.output_scales), factors(inputs.weight_steps)};
  AddAttention(request, ReadAttention(request), builder);
}

}  // namespace foothill
