#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/tensor.h"

namespace foothill::test {

// The arguments of aclnnFusedInferAttentionScoreV2. An empty list of numbers is null.
struct FusedCall {
  // One head of 16 features, with that many queries and 4 keys, in BSND.
  static FusedCall Small(aclDataType type = ACL_FLOAT16, int64_t queries = 2);

  int Plan(uint64_t* workspace_size, aclOpExecutor** executor) const;
  int Run(aclrtStream stream) const;

  std::optional<DeviceTensor> query, output, lse;
  std::vector<DeviceTensor> keys, values;
  std::optional<DeviceTensor> pse_shift, mask, block_table, key_prefix, value_prefix;
  std::optional<DeviceTensor> antiquant_scale, kv_padding;
  Shape query_lengths, key_lengths, prefix_length;
  std::string layout = "BSND";
  int64_t heads = 1;
  int64_t kv_heads = 0;
  double scale = 0.25;
  int64_t pre_tokens = INT32_MAX;
  int64_t next_tokens = INT32_MAX;
  int64_t sparse_mode = 0;
  int64_t inner_precise = 0;
  int64_t block_size = 0;
  bool lse_flag = false;
};

}  // namespace foothill::test
