#include "ops/self_attention/self_attention.h"

#include "api/atb/operation.h"
#include "api/formats.h"
#include "ops/self_attention/feature_set.h"
#include "runtime/backends.h"

namespace foothill {
namespace {

struct SelfAttentionSlot {
  std::string_view name;
  std::optional<TensorView> SelfAttentionInputs::* member;
  bool present;
};

// The inputs, in order. An absent one takes no place.
std::vector<SelfAttentionSlot> SelfAttentionSlots(const SelfAttentionParam& param) {
  using Inputs = SelfAttentionInputs;
  const SelfAttentionFeatures has(param);
  std::vector<SelfAttentionSlot> slots = {
      {"query", &Inputs::query, true},
      {"key", &Inputs::key, true},
      {"value", &Inputs::value, !has.mla},
      {"mask", &Inputs::mask, has.masked},
      {"seqlen", &Inputs::lengths, true},
      {"slopes", &Inputs::slopes, has.slopes},
      {"qkDescale", &Inputs::score_scales, has.int8},
      {"qkOffset", &Inputs::score_offsets, has.int8},
      {"vpvDescale", &Inputs::output_scales, has.int8},
      {"vpvOffset", &Inputs::output_offsets, has.int8},
      {"pScale", &Inputs::weight_steps, param.quantType == SelfAttentionParam::TYPE_QUANT_QKV_OFFLINE},
      {"logN", &Inputs::log_n, has.log_n},
  };
  std::erase_if(slots, [](const SelfAttentionSlot& slot) { return !slot.present; });
  return slots;
}

class SelfAttentionOperation final : public AtbOperation {
 public:
  static constexpr std::string_view kName = "SelfAttentionOperation";

  explicit SelfAttentionOperation(const SelfAttentionParam& param)
      : AtbOperation(kName, InputsFor(param)), param_(param), slots_(SelfAttentionSlots(param)) {
    const int out_type = NumberOf(param.outDataType);
    if (out_type < ACL_FLOAT || out_type > ACL_FLOAT4_E1M2) param_.outDataType = ACL_DT_UNDEFINED;
    CheckSelfAttentionParam(param_, Policy::FromSettings(kName));
  }

 private:
  static std::vector<Input> InputsFor(const SelfAttentionParam& param) {
    std::vector<Input> inputs;
    for (const SelfAttentionSlot& slot : SelfAttentionSlots(param)) inputs.push_back({slot.name, slot.name == "mask"});
    return inputs;
  }

  SelfAttentionInputs Name(const std::vector<AtbTensor>& inputs) const {
    SelfAttentionInputs named;
    for (size_t index = 0; index < inputs.size(); ++index) {
      named.*slots_[index].member = inputs[index].view;
      named.mask_is_nz |= inputs[index].nz;
    }
    return named;
  }

  AtbTensor InferOutput(const std::vector<AtbTensor>& inputs, const Policy& policy) const override {
    return {InferSelfAttention(param_, Name(inputs), policy)};
  }

  Plan MakePlan(const std::vector<AtbTensor>& inputs, const TensorView& output, const Policy& policy) const override {
    return PlanSelfAttention(param_, Name(inputs), output, policy, DeviceBackend());
  }

  SelfAttentionParam param_;
  const std::vector<SelfAttentionSlot> slots_;
};

}  // namespace
}  // namespace foothill

template <>
atb::Status atb::CreateOperation(const infer::SelfAttentionParam& opParam, Operation** operation) {
  return foothill::CreateAtbOperation<foothill::SelfAttentionOperation>(opParam, operation);
}
