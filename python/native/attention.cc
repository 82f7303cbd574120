// Translates Python's attention into the neutral front, or torch_npu's into the aclnn operator.
#include <algorithm>
#include <cmath>
#include <forward_list>
#include <utility>

#include "call.h"
#include "ops/attention/front.h"
#include "ops/block_sparse_attention/block_sparse_attention.h"

namespace foothill::python {
namespace {

// Query, key, value, block mask, the keys to hide, block table, output and LSE.
using AttentionArrays =
    std::tuple<Array, Array, Array, OptionalArray, OptionalArray, OptionalArray, Array, OptionalArray>;

// `Extras` in _attention_call.py.
using ExtraArrays = std::tuple<OptionalArray, OptionalArray, OptionalArray, OptionalArray, OptionalArray, OptionalArray,
                               OptionalArray, OptionalArray, OptionalArray>;

// The gradients of the output, LSE, query, key, value, sinks and bias.
using GradArrays = std::tuple<Array, OptionalArray, Array, Array, Array, OptionalArray, OptionalArray>;

// `Settings` in _attention_call.py.
struct AttentionSettings {
  using Fields = std::tuple<Dims, std::optional<Dims>, std::optional<Dims>, std::string_view, std::optional<double>,
                            int64_t, int64_t, bool, std::string_view, int64_t, int64_t, bool, bool, double, double,
                            std::optional<Dims>, std::string_view>;

  Dims block_shape;
  std::optional<Dims> query_lengths;
  std::optional<Dims> key_lengths;
  std::string_view layout;
  std::optional<double> scale;
  int64_t before;
  int64_t after;
  bool ascend;
  std::string_view key_layout;
  int64_t kv_heads;
  int64_t inner_precise;
  bool top_left;
  bool flags_show;
  double soft_cap;
  double dropout;
  std::optional<Dims> most_lengths;
  std::string_view names;
};

template <class T>
const T* PointerTo(const std::optional<T>& given) {
  return given ? &*given : nullptr;
}

class AttentionCall : public Call {
 public:
  AttentionCall(std::string_view name, const Place& place, const AttentionArrays& arrays, AttentionSettings settings,
                Pass pass)
      : Call(name, place, settings.ascend, settings.names), arrays_(arrays), settings_(std::move(settings)) {
    const auto& [query, key, value, block_mask, hide, block_table, output, lse] = arrays;
    const Usage results = pass == Pass::kForward ? Usage::kWrite : Usage::kRead;
    given_.query = Tensor(query, "query");
    given_.key = Tensor(key, "key");
    given_.value = Tensor(value, "value");
    given_.block_mask = Tensor(block_mask, "blockSparseMask");
    given_.token_mask = Tensor(hide, "attenMask");
    given_.block_table = Tensor(block_table, "blockTable");
    given_.output = Tensor(output, "attentionOut", results);
    given_.lse = Tensor(lse, "softmaxLse", results);
  }

  bool ascend() const { return settings_.ascend; }

  BlockSparseAttentionArguments AclnnArguments() const {
    BlockSparseAttentionArguments arguments = given_;
    arguments.block_shape = settings_.block_shape;
    arguments.query_lengths = settings_.query_lengths;
    arguments.key_lengths = settings_.key_lengths;
    arguments.query_layout = settings_.layout;
    arguments.key_layout = settings_.key_layout;
    arguments.kv_heads = settings_.kv_heads;
    arguments.scale = Scale();
    arguments.inner_precise = settings_.inner_precise;
    arguments.lse_flag = given_.lse ? 1 : 0;
    return arguments;
  }

  AttentionRequest Request(const std::optional<ExtraArrays>& extras) {
    const auto side = [](int64_t keys) { return keys > kLongestSequence ? Band::kUnbounded : keys; };
    const Layout layout = ParseLayout(settings_.layout, "layout");
    AttentionRequest request{
        .query = *given_.query,
        .key = *given_.key,
        .value = *given_.value,
        .output = *given_.output,
        .layout = layout,
        .key_layout = given_.block_table && layout == Layout::kTnd ? Layout::kBsnd : layout,
        .lse = PointerTo(given_.lse),
        .query_lengths = PointerTo(settings_.query_lengths),
        .key_lengths = PointerTo(settings_.key_lengths),
        .page_table = PointerTo(given_.block_table),
        .masks_broadcast = true,
        .block_mask = PointerTo(given_.block_mask),
        .block_shape = {settings_.block_shape.at(0), settings_.block_shape.at(1)},
        .band = {side(settings_.before), side(settings_.after), !settings_.top_left},
        .flags_show = settings_.flags_show,
        .scale = static_cast<float>(Scale()),
        .dropout = settings_.dropout,
    };
    request.modifiers.soft_cap = static_cast<float>(settings_.soft_cap);
    if (const auto& most = settings_.most_lengths) request.most_lengths = Lengths{most->at(0), most->at(1)};
    if (given_.token_mask) request.token_mask = &*given_.token_mask;
    if (extras) AddExtras(*extras, request);
    return request;
  }

  // It lives as long as the call. Null if there is no array.
  const TensorView* Kept(const OptionalArray& array, std::string_view name, Usage usage = Usage::kRead) {
    return array ? &kept_.emplace_front(Tensor(*array, name, usage)) : nullptr;
  }

  // `products` counts those of each query with each key.
  void RunProducts(double products) {
    const Array& key = std::get<1>(arrays_);
    int64_t keys = 0;
    if (settings_.key_lengths && !settings_.key_lengths->empty()) {
      keys = std::ranges::max(*settings_.key_lengths);
    } else if (key.ndim() == 4) {
      keys = static_cast<int64_t>(key.shape(settings_.layout == "BSND" ? 1 : 2));
    }
    Run(products / 2 * AttentionWork(std::get<0>(arrays_), keys, key));
  }

 private:
  double Scale() const {
    const Dims& shape = given_.query->shape;
    return settings_.scale.value_or(1 / std::sqrt(shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1)));
  }

  void AddExtras(const ExtraArrays& extras, AttentionRequest& request) {
    const auto& [bias, sinks, slopes, seed, key_counts, pattern_ids, patterns, query_lengths, key_lengths] = extras;
    request.bias = Kept(bias, "pseShift");
    request.sinks = Kept(sinks, "sinks");
    request.alibi_slopes = Kept(slopes, "alibi_slopes");
    request.dropout_seed = Kept(seed, "seed");
    request.key_counts = Kept(key_counts, "kv_block_counts");
    if (pattern_ids && patterns) {
      request.pattern_ids = Kept(pattern_ids, "pattern_ids");
      request.patterns = Kept(patterns, "patterns");
    }
    if (query_lengths && key_lengths) {
      request.length_tensors = &lengths_.emplace(
          LengthTensors{*Kept(query_lengths, "actualSeqLengths"), *Kept(key_lengths, "actualSeqLengthsKv")});
    }
  }

  const AttentionArrays& arrays_;
  const AttentionSettings settings_;
  BlockSparseAttentionArguments given_;  // only its tensors
  std::forward_list<TensorView> kept_;
  std::optional<LengthTensors> lengths_;
};

AttentionSettings SettingsOf(AttentionSettings::Fields fields) {
  return std::make_from_tuple<AttentionSettings>(std::move(fields));
}

void BlockSparseAttention(const Place& place, const AttentionArrays& arrays, AttentionSettings::Fields fields,
                          const std::optional<ExtraArrays>& extras) {
  AttentionCall call("block_sparse_attention", place, arrays, SettingsOf(std::move(fields)), Pass::kForward);
  if (call.ascend()) {
    PlanBlockSparseAttention(call.AclnnArguments(), call);
  } else {
    const AttentionRequest request = call.Request(extras);
    AddAttention(request, ReadAttention(request), call);
  }
  call.RunProducts(2);
}

void BlockSparseAttentionGrad(const Place& place, const AttentionArrays& arrays, AttentionSettings::Fields fields,
                              const GradArrays& grad_arrays, const std::optional<ExtraArrays>& extras) {
  AttentionCall call("block_sparse_attention_backward", place, arrays, SettingsOf(std::move(fields)), Pass::kBackward);
  const auto& [output_grad, lse_grad, query_grad, key_grad, value_grad, sink_grad, bias_grad] = grad_arrays;
  const TensorView dout = call.Tensor(output_grad, "dout");
  const std::optional<TensorView> dlse = call.Tensor(lse_grad, "dlse");
  const TensorView dq = call.Tensor(query_grad, "dq", Usage::kWrite);
  const TensorView dk = call.Tensor(key_grad, "dk", Usage::kWrite);
  const TensorView dv = call.Tensor(value_grad, "dv", Usage::kWrite);
  if (call.ascend()) {
    PlanBlockSparseAttentionGrad({call.AclnnArguments(), dout, dq, dk, dv, dlse}, call);
  } else {
    const AttentionRequest request = call.Request(extras);
    const AttentionGradViews grads{dout,
                                   dq,
                                   dk,
                                   dv,
                                   PointerTo(dlse),
                                   call.Kept(sink_grad, "dsinks", Usage::kWrite),
                                   call.Kept(bias_grad, "dbias", Usage::kUpdate)};
    AddAttention(request, ReadAttentionGrad(request, ReadAttention(request, Pass::kBackward), grads), call);
  }
  call.RunProducts(5);
}

}  // namespace

void BindAttention(nb::module_& module) {
  module.def("block_sparse_attention", BlockSparseAttention, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("block_sparse_attention_grad", BlockSparseAttentionGrad, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
}

}  // namespace foothill::python
