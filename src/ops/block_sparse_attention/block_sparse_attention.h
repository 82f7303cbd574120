#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/export.h"
#include "core/policy.h"
#include "core/tensor_view.h"
#include "ops/plan_builder.h"

namespace foothill {

// The parameters of aclnnBlockSparseAttention, unchecked. Null pointers are empty optionals.
struct BlockSparseAttentionArguments {
  static constexpr int64_t kNoWindow = 2147483647;

  std::optional<TensorView> query;
  std::optional<TensorView> key;
  std::optional<TensorView> value;
  std::optional<TensorView> block_mask;
  std::optional<TensorView> token_mask;
  std::optional<Dims> block_shape;
  std::optional<Dims> query_lengths;
  std::optional<Dims> key_lengths;
  std::optional<TensorView> block_table;
  std::optional<std::string_view> query_layout;
  std::optional<std::string_view> key_layout;
  int64_t kv_heads = 0;
  int64_t mask_type = 0;
  double scale = 1;
  int64_t inner_precise = 0;
  int64_t page_size = 0;
  int64_t tokens_before = kNoWindow;
  int64_t tokens_after = kNoWindow;
  int64_t lse_flag = 0;
  std::optional<TensorView> output;
  std::optional<TensorView> lse;
};

// The parameters of aclnnBlockSparseAttentionGrad, unchecked.
struct BlockSparseAttentionGradArguments {
  // As in the forward call, whose `output` and `lse` are now read. `lse_flag` is 1, and keys cannot be paged.
  BlockSparseAttentionArguments forward;
  std::optional<TensorView> output_grad;
  std::optional<TensorView> query_grad;
  std::optional<TensorView> key_grad;
  std::optional<TensorView> value_grad;
  std::optional<TensorView> lse_grad = {};  // only autograd gives one
};

// Every view must have passed CheckAddressable.
FOOTHILL_PRIVATE void PlanBlockSparseAttention(const BlockSparseAttentionArguments& arguments, PlanBuilder& builder);
FOOTHILL_PRIVATE void PlanBlockSparseAttentionGrad(const BlockSparseAttentionGradArguments& arguments,
                                                   PlanBuilder& builder);

}  // namespace foothill
