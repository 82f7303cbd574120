#include "ops/self_attention/self_attention.h"

#include "api/atb/operation.h"
#include "api/formats.h"
#include "ops/self_attention/feature_set.h"

namespace foothill {
namespace {

struct SelfAttentionInput {
  std::string_view name;
  std::optional<TensorView> SelfAttentionInputs::* member;
  bool present;
  bool on_device = true;
};

// The inputs, in order. An absent one takes no place.
std::vector<SelfAttentionInput> InputsInOrder(const SelfAttentionParam& param) {
  using Inputs = SelfAttentionInputs;
  const SelfAttentionFeatures has(param);
  std::vector<SelfAttentionInput> inputs = {
      {"query", &Inputs::query, true},
      {"key", &Inputs::key, true},
      {"value", &Inputs::value, !has.mla},
      {"mask", &Inputs::mask, has.masked},
      {"seqlen", &Inputs::lengths, true, false},
      {"slopes", &Inputs::slopes, has.slopes},
      {"qkDescale", &Inputs::score_scales, has.int8},
      {"qkOffset", &Inputs::score_offsets, has.int8, false},
      {"vpvDescale", &Inputs::output_scales, has.int8},
      {"vpvOffset", &Inputs::output_offsets, has.int8, false},
      {"pScale", &Inputs::weight_steps, param.quantType == SelfAttentionParam::TYPE_QUANT_QKV_OFFLINE},
      {"logN", &Inputs::log_n, has.log_n},
  };
  std::erase_if(inputs, [](const SelfAttentionInput& input) { return !input.present; });
  return inputs;
}

class SelfAttentionOperation final : public AtbOperation {
 public:
  static constexpr std::string_view kName = "SelfAttentionOperation";

  explicit SelfAttentionOperation(const SelfAttentionParam& param)
      : AtbOperation(kName, InputsFor(param)), param_(param), inputs_in_order_(InputsInOrder(param)) {
    const int out_type = NumberOf(param.outDataType);
    if (out_type < ACL_FLOAT || out_type > ACL_FLOAT4_E1M2) param_.outDataType = ACL_DT_UNDEFINED;
    CheckSelfAttentionParam(param_, Policy::FromSettings(kName));
  }

 private:
  static std::vector<Input> InputsFor(const SelfAttentionParam& param) {
    std::vector<Input> inputs;
    for (const SelfAttentionInput& input : InputsInOrder(param))
      inputs.push_back({input.name, input.name == "mask", input.on_device});
    return inputs;
  }

  SelfAttentionInputs Name(const std::vector<AtbTensor>& inputs) const {
    SelfAttentionInputs named;
    for (size_t index = 0; index < inputs.size(); ++index) {
      named.*inputs_in_order_[index].member = inputs[index].view;
      named.mask_is_nz |= inputs[index].nz;
    }
    return named;
  }

  AtbTensor InferOutput(const std::vector<AtbTensor>& inputs, const Policy& policy) const override {
    return {InferSelfAttention(param_, Name(inputs), policy)};
  }

  void MakePlan(const std::vector<AtbTensor>& inputs, const TensorView& output, PlanBuilder& builder) const override {
    PlanSelfAttention(param_, Name(inputs), output, builder);
  }

  SelfAttentionParam param_;
  const std::vector<SelfAttentionInput> inputs_in_order_;
};

}  // namespace
}  // namespace foothill

template <>
atb::Status atb::CreateOperation(const infer::SelfAttentionParam& opParam, Operation** operation) {
  return foothill::CreateAtbOperation<foothill::SelfAttentionOperation>(opParam, operation);
}
