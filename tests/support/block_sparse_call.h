// A call of aclnnBlockSparseAttention, with valid defaults for tests to change.
#pragma once

#include <optional>
#include <string>

#include "support/tensor.h"

namespace foothill::test {

struct BlockSparseCall {
  // BNSD, float16, one sequence of all-ones queries, keys and values, with every block kept and the LSE on.
  static BlockSparseCall Ones(int64_t heads, int64_t queries, int64_t keys);

  int Plan(uint64_t* workspace_size, aclOpExecutor** executor) const;
  // Both phases and the wait. Returns the first status that is not 0.
  int Run(aclrtStream stream) const;

  std::optional<DeviceTensor> query, key, value, block_mask, token_mask, block_table, output, lse;
  std::optional<Shape> block_shape, query_lengths, key_lengths;
  std::optional<std::string> query_layout = "BNSD";
  std::optional<std::string> key_layout = "BNSD";
  int64_t kv_heads = 1;
  int64_t mask_type = 0;
  double scale = 0.125;
  int64_t inner_precise = 0;
  int64_t page_size = 0;
  int64_t tokens_before = INT32_MAX;
  int64_t tokens_after = INT32_MAX;
  int64_t lse_flag = 0;
};

}  // namespace foothill::test
