#include <algorithm>
#include <array>

#include "call.h"
#include "ops/block_sparse_attention/block_sparse_attention.h"

namespace foothill::python {
namespace {

// Query, key, value, block mask, token mask, block table, output and LSE.
using AttentionArrays =
    std::tuple<Array, Array, Array, OptionalArray, OptionalArray, OptionalArray, Array, OptionalArray>;

// The fields of `Settings` in _attention_call.py.
using AttentionSettings = std::tuple<Dims, std::optional<Dims>, std::optional<Dims>, std::string_view, std::string_view,
                                     int64_t, int64_t, double, int64_t, int64_t, int64_t, int64_t, bool>;

// Gives the mask one plane per sequence and head. One that does not fit is left for the library to name.
void BroadcastBlockMask(BlockSparseAttentionArguments& arguments, TensorView& mask, const Dims& query) {
  if (mask.rank() < 2 || mask.rank() > 4) return;
  const int64_t packed = arguments.query_lengths ? std::ssize(*arguments.query_lengths) : 0;
  const std::array planes = {arguments.query_layout == "TND" ? packed : query.at(0),
                             query.at(arguments.query_layout == "BSND" ? 2 : 1)};
  mask.strides.insert(mask.strides.begin(), 4 - mask.rank(), 0);
  mask.shape.insert(mask.shape.begin(), 4 - mask.rank(), 1);
  for (const int axis : {0, 1}) {
    if (mask.shape[axis] != 1) continue;
    mask.shape[axis] = planes[axis];
    mask.strides[axis] = 0;
  }
}

BlockSparseAttentionArguments ArgumentsOf(const Call& call, const AttentionArrays& arrays,
                                          const AttentionSettings& settings) {
  const auto& [query, key, value, block_mask, token_mask, block_table, output, lse] = arrays;
  const auto& [block_shape, query_lengths, key_lengths, query_layout, key_layout, kv_heads, mask_type, scale,
               inner_precise, page_size, before, after, ascend] = settings;
  BlockSparseAttentionArguments arguments{
      .query = call.View(query, "query"),
      .key = call.View(key, "key"),
      .value = call.View(value, "value"),
      .block_mask = call.View(block_mask, "blockSparseMask"),
      .token_mask = call.View(token_mask, "attenMask"),
      .block_shape = block_shape,
      .query_lengths = query_lengths,
      .key_lengths = key_lengths,
      .block_table = call.View(block_table, "blockTable"),
      .query_layout = query_layout,
      .key_layout = key_layout,
      .kv_heads = kv_heads,
      .mask_type = mask_type,
      .scale = scale,
      .inner_precise = inner_precise,
      .page_size = page_size,
      .tokens_before = before,
      .tokens_after = after,
      .lse_flag = lse ? 1 : 0,
      .output = call.View(output, "attentionOut"),
      .lse = call.View(lse, "softmaxLse"),
  };
  if (!ascend && arguments.block_mask && arguments.query) {
    BroadcastBlockMask(arguments, *arguments.block_mask, arguments.query->shape);
  }
  return arguments;
}

double ForwardWork(const BlockSparseAttentionArguments& arguments, const AttentionArrays& arrays) {
  const Array& key = std::get<1>(arrays);
  int64_t keys = 0;
  if (arguments.key_lengths && !arguments.key_lengths->empty()) {
    keys = std::ranges::max(*arguments.key_lengths);
  } else if (key.ndim() == 4) {
    keys = static_cast<int64_t>(key.shape(arguments.key_layout == "BSND" ? 1 : 2));
  }
  return AttentionWork(std::get<0>(arrays), keys, key);
}

void BlockSparseAttention(const Place& place, const AttentionArrays& arrays, const AttentionSettings& settings) {
  const Call call("block_sparse_attention", place, std::get<bool>(settings));
  const BlockSparseAttentionArguments arguments = ArgumentsOf(call, arrays, settings);
  call.Run(PlanBlockSparseAttention(arguments, call.policy(), call.backend()), ForwardWork(arguments, arrays));
}

void BlockSparseAttentionGrad(const Place& place, const AttentionArrays& arrays, const AttentionSettings& settings,
                              const Array& output_grad, const Array& query_grad, const Array& key_grad,
                              const Array& value_grad) {
  const Call call("block_sparse_attention_backward", place, std::get<bool>(settings));
  const BlockSparseAttentionGradArguments arguments{ArgumentsOf(call, arrays, settings), call.View(output_grad, "dout"),
                                                    call.View(query_grad, "dq"), call.View(key_grad, "dk"),
                                                    call.View(value_grad, "dv")};
  call.Run(PlanBlockSparseAttentionGrad(arguments, call.policy(), call.backend()),
           2.5 * ForwardWork(arguments.forward, arrays));  // five products for two
}

}  // namespace

void BindAttention(nb::module_& module) {
  module.def("block_sparse_attention", BlockSparseAttention);
  module.def("block_sparse_attention_grad", BlockSparseAttentionGrad);
}

}  // namespace foothill::python
