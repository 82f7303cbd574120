// aclnnFusedInferAttentionScoreV2, as requests to the attention front. docs/fused-inference.md has its rules in words.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ops/plan_builder.h"

namespace foothill {

// All but the quantised forms' arguments.
struct FusedInference {
  TensorView query;
  std::vector<TensorView> keys;
  std::vector<TensorView> values;
  std::optional<TensorView> pse_shift;
  std::optional<TensorView> mask;
  std::optional<Dims> query_lengths;
  std::optional<Dims> key_lengths;
  std::optional<TensorView> block_table;
  std::optional<TensorView> key_prefix;
  std::optional<TensorView> value_prefix;
  std::optional<Dims> prefix_length;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  double scale = 1;
  int64_t pre_tokens = 0;
  int64_t next_tokens = 0;
  std::string_view layout;
  int64_t sparse_mode = 0;
  int64_t inner_precise = 0;
  int64_t block_size = 0;
  TensorView output;
  std::optional<TensorView> lse;
};

void PlanFusedInference(const FusedInference& call, PlanBuilder& builder);

}  // namespace foothill
