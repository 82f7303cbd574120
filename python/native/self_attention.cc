#include "ops/self_attention/self_attention.h"

#include <algorithm>

#include "call.h"

namespace foothill::python {
namespace {

// Query, key, value, mask, slopes, lengths (in host memory) and output.
using SelfAttentionArrays = std::tuple<Array, Array, Array, OptionalArray, OptionalArray, Array, Array>;

// The tokens come first, or second after the sequences.
int64_t MostKeys(const Array& key) {
  return key.ndim() < 2 ? 0 : static_cast<int64_t>(std::max(key.shape(0), key.shape(1)));
}

void SelfAttention(const Place& place, const SelfAttentionArrays& arrays, int32_t heads, int32_t kv_heads, float scale,
                   int mask_type, bool causal, uint32_t window, bool ascend) {
  const Place host{0, std::nullopt};
  const Call call("self_attention", place, ascend);
  SelfAttentionParam param;
  param.calcType = SelfAttentionParam::PA_ENCODER;
  param.headNum = heads;
  param.kvHeadNum = kv_heads;
  param.qkScale = scale;
  param.maskType = static_cast<SelfAttentionParam::MaskType>(mask_type);
  param.isTriuMask = causal ? 1 : 0;
  param.windowSize = window;
  CheckSelfAttentionParam(param, call.policy());

  const auto& [query, key, value, mask, slopes, lengths, output] = arrays;
  SelfAttentionInputs inputs;
  inputs.query = call.View(query, "query");
  inputs.key = call.View(key, "key");
  inputs.value = call.View(value, "value");
  inputs.mask = call.View(mask, "mask");
  inputs.slopes = call.View(slopes, "slopes");
  inputs.lengths = Call("self_attention", host, ascend).View(lengths, "seqlen");
  call.Run(PlanSelfAttention(param, inputs, call.View(output, "output"), call.policy(), call.backend()),
           AttentionWork(query, MostKeys(key), key));
}

}  // namespace

void BindSelfAttention(nb::module_& module) { module.def("self_attention", SelfAttention); }

}  // namespace foothill::python
