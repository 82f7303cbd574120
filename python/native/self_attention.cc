// torch_npu's calls of ATB's self-attention.
#include "ops/self_attention/self_attention.h"

#include <algorithm>

#include "call.h"

namespace foothill::python {
namespace {

// Query, key, value, mask, lengths (in host memory) and output.
using SelfAttentionArrays = std::tuple<Array, Array, Array, OptionalArray, Array, Array>;

// The tokens come first, or second after the sequences.
int64_t MostKeys(const Array& key) {
  return key.ndim() < 2 ? 0 : static_cast<int64_t>(std::max(key.shape(0), key.shape(1)));
}

void SelfAttention(const Place& place, const SelfAttentionArrays& arrays, int32_t heads, int32_t kv_heads,
                   float scale) {
  const auto& [query, key, value, mask, lengths, output] = arrays;
  Call call("self_attention", place, /*ascend=*/true);
  SelfAttentionParam param;
  param.calcType = SelfAttentionParam::PA_ENCODER;
  param.headNum = heads;
  param.kvHeadNum = kv_heads;
  param.qkScale = scale;
  param.maskType = mask ? SelfAttentionParam::MASK_TYPE_NORM : SelfAttentionParam::MASK_TYPE_UNDEFINED;
  CheckSelfAttentionParam(param, call.policy());

  SelfAttentionInputs inputs;
  inputs.query = call.Tensor(query, "query");
  inputs.key = call.Tensor(key, "key");
  inputs.value = call.Tensor(value, "value");
  inputs.mask = call.Tensor(mask, "mask");
  inputs.lengths = Call::HostView(lengths, "seqlen");
  PlanSelfAttention(param, inputs, call.Tensor(output, "output", Usage::kWrite), call);
  call.Run(AttentionWork(query, MostKeys(key), key));
}

}  // namespace

void BindSelfAttention(nb::module_& module) { module.def("self_attention", SelfAttention); }

}  // namespace foothill::python
