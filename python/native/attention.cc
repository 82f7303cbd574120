// Translates Python's attention into the neutral front, or torch_npu's into the aclnn operator.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "call.h"
#include "ops/attention/masks.h"
#include "ops/block_sparse_attention/block_sparse_attention.h"

namespace foothill::python {
namespace {

// Query, key, value, block mask, the keys to hide, block table, output and LSE.
using AttentionArrays =
    std::tuple<Array, Array, Array, OptionalArray, OptionalArray, OptionalArray, Array, OptionalArray>;

// `Settings` in _attention_call.py.
struct AttentionSettings {
  using Fields = std::tuple<Dims, std::optional<Dims>, std::optional<Dims>, std::string_view, std::optional<double>,
                            int64_t, int64_t, bool, std::string_view, int64_t, int64_t>;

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
};

class AttentionCall : public Call {
 public:
  AttentionCall(std::string_view name, const Place& place, const AttentionArrays& arrays, AttentionSettings settings,
                Pass pass)
      : Call(name, place, settings.ascend), arrays_(arrays), settings_(std::move(settings)) {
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

  AttentionRequest Request() {
    const auto pointer = [](const auto& argument) { return argument ? &*argument : nullptr; };
    const auto side = [](int64_t keys) { return keys > kLongestSequence ? Band::kUnbounded : keys; };
    const Layout layout = ParseLayout(settings_.layout, "layout");
    AttentionRequest request{
        .query = *given_.query,
        .key = *given_.key,
        .value = *given_.value,
        .output = *given_.output,
        .layout = layout,
        .key_layout = given_.block_table && layout == Layout::kTnd ? Layout::kBsnd : layout,
        .lse = pointer(given_.lse),
        .query_lengths = pointer(settings_.query_lengths),
        .key_lengths = pointer(settings_.key_lengths),
        .page_table = pointer(given_.block_table),
        .block_mask = pointer(given_.block_mask),
        .block_shape = {settings_.block_shape.at(0), settings_.block_shape.at(1)},
        .band = {side(settings_.before), side(settings_.after), /*bottom_right=*/true},
        .scale = static_cast<float>(Scale()),
    };
    if (given_.block_mask) Broadcast(*given_.block_mask, request);
    if (given_.token_mask) HideKeys(*given_.token_mask, request);
    return request;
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

  // Gives the mask one plane per sequence and head. One that does not fit is left for the front to name.
  static void Broadcast(TensorView& mask, const AttentionRequest& request) {
    if (mask.rank() < 2 || mask.rank() > 4) return;
    const int64_t packed = request.query_lengths != nullptr ? std::ssize(*request.query_lengths) : 0;
    const std::array planes = {request.layout == Layout::kTnd ? packed : request.query.shape.at(0),
                               request.query.shape.at(HeadAxis(request.layout))};
    mask.strides.insert(mask.strides.begin(), 4 - mask.rank(), 0);
    mask.shape.insert(mask.shape.begin(), 4 - mask.rank(), 1);
    for (const int axis : {0, 1}) {
      if (mask.shape[axis] != 1) continue;
      mask.shape[axis] = planes[axis];
      mask.strides[axis] = 0;
    }
  }

  const AttentionArrays& arrays_;
  const AttentionSettings settings_;
  BlockSparseAttentionArguments given_;  // only its tensors
};

AttentionSettings SettingsOf(AttentionSettings::Fields fields) {
  return std::make_from_tuple<AttentionSettings>(std::move(fields));
}

void BlockSparseAttention(const Place& place, const AttentionArrays& arrays, AttentionSettings::Fields fields) {
  AttentionCall call("block_sparse_attention", place, arrays, SettingsOf(std::move(fields)), Pass::kForward);
  if (call.ascend()) {
    PlanBlockSparseAttention(call.AclnnArguments(), call);
  } else {
    const AttentionRequest request = call.Request();
    AddAttention(request, ReadAttention(request), call);
  }
  call.RunProducts(2);
}

void BlockSparseAttentionGrad(const Place& place, const AttentionArrays& arrays, AttentionSettings::Fields fields,
                              const Array& output_grad, const Array& query_grad, const Array& key_grad,
                              const Array& value_grad) {
  AttentionCall call("block_sparse_attention_backward", place, arrays, SettingsOf(std::move(fields)), Pass::kBackward);
  const TensorView dout = call.Tensor(output_grad, "dout");
  const TensorView dq = call.Tensor(query_grad, "dq", Usage::kWrite);
  const TensorView dk = call.Tensor(key_grad, "dk", Usage::kWrite);
  const TensorView dv = call.Tensor(value_grad, "dv", Usage::kWrite);
  if (call.ascend()) {
    PlanBlockSparseAttentionGrad({call.AclnnArguments(), dout, dq, dk, dv}, call);
  } else {
    const AttentionRequest request = call.Request();
    AddAttention(request, ReadAttentionGrad(request, ReadAttention(request, Pass::kBackward), {dout, dq, dk, dv}),
                 call);
  }
  call.RunProducts(5);
}

// With any head sizes, a bias and ALiBi.
void GeneralAttention(const Place& place, const AttentionArrays& arrays, AttentionSettings::Fields fields,
                      const OptionalArray& bias_array, const OptionalArray& slopes_array) {
  AttentionCall call("self_attention", place, arrays, SettingsOf(std::move(fields)), Pass::kForward);
  AttentionRequest request = call.Request();
  request.one_head_size = false;
  const auto bias = call.Tensor(bias_array, "bias");
  if (bias) {
    CheckType(*bias, "bias", request.query.type);
    request.token_mask = &*bias;
  }
  if (const auto slopes = call.Tensor(slopes_array, "alibi_slopes")) {
    const int64_t heads = request.query.shape.at(HeadAxis(request.layout));
    request.modifiers.position_bias = {PositionBias::Distance::kNegated, FactorsOf(*slopes, "alibi_slopes", heads)};
  }
  AddAttention(request, ReadAttention(request), call);
  call.RunProducts(2);
}

}  // namespace

void BindAttention(nb::module_& module) {
  module.def("block_sparse_attention", BlockSparseAttention);
  module.def("block_sparse_attention_grad", BlockSparseAttentionGrad);
  module.def("general_attention", GeneralAttention, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
}

}  // namespace foothill::python
