#include "ops/self_attention/self_attention.h"

#include <memory>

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

Plan PlanSelfAttention(const SelfAttentionParam& param, const SelfAttentionInputs& inputs, const TensorView& output,
                       const Policy& policy, Backend& backend) {
  const SelfAttentionFeatures has(param);
  const CheckedSelfAttention checked(param, inputs, policy);
  const auto problem = std::make_shared<AttentionProblem>(checked.heads.Problem(output));
  checked.mask.AddTo(*problem);
  if (has.log_n) {
    const TensorView& log_n = Required(inputs.log_n, "logN");
    if (const int64_t longest = LongestOf(problem->sequences).queries; log_n.shape[0] < longest) {
      RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "logN is {}, expected an entry for each of {} queries",
               ToString(log_n.shape), longest);
    }
    problem->row_scales.type = log_n.type;
  }
  if (has.slopes) problem->position_bias.slopes.type = Required(inputs.slopes, "slopes").type;

  enum : uint8_t { kQuery, kKey, kValue, kMask, kSlopes, kScoreScales, kOutputScales, kSteps, kLogN, kOutput };
  const auto only_if = [](bool used, const std::optional<TensorView>& view) { return used ? view : std::nullopt; };
  Plan plan;
  plan.call = policy.call;
  plan.operands = {
      {"query", inputs.query},
      {"key", inputs.key},
      {"value", only_if(!has.mla, inputs.value)},
      {"mask", only_if(has.masked, inputs.mask)},
      {"slopes", only_if(has.slopes, inputs.slopes)},
      {"qkDescale", only_if(has.int8, inputs.score_scales)},
      {"vpvDescale", only_if(has.int8, inputs.output_scales)},
      {"pScale", only_if(param.quantType == SelfAttentionParam::TYPE_QUANT_QKV_OFFLINE, inputs.weight_steps)},
      {"logN", only_if(has.log_n, inputs.log_n)},
      {"output", output, true}};
  if (output.empty()) return plan;
  plan.kernel = backend.KernelName(problem->input_type);
  plan.workspace_bytes = backend.AttentionWorkspace(*problem);
  plan.work = [problem, value = has.mla ? kKey : kValue](const Launch& launch) {
    AttentionProblem bound = *problem;
    bound.query.data = launch.Data(kQuery);
    bound.key.data = launch.Data(kKey);
    bound.value.data = launch.Data(value);
    bound.mask.values.data = launch.Data(kMask);
    bound.position_bias.slopes.data = launch.Data(kSlopes);
    bound.quantization.score_scales.data = launch.Data(kScoreScales);
    bound.quantization.output_scales.data = launch.Data(kOutputScales);
    bound.quantization.steps.data = launch.Data(kSteps);
    bound.row_scales.data = launch.Data(kLogN);
    bound.output.data = launch.Data(kOutput);
    launch.kernel = launch.queue.Attention(bound, launch.workspace);
  };
  return plan;
}

}  // namespace foothill
