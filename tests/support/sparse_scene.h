// Random inputs for block-sparse attention, with the results that the formulas give for them in float64.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/block_sparse_call.h"
#include "support/reference_attention.h"

namespace foothill::test {

struct SparseCase {
  aclDataType type = ACL_BF16;
  std::string layout = "BNSD";
  int64_t kv_heads = 1;
  int64_t group = 1;
  int64_t size = 64;
  int64_t block_queries = 128;
  int64_t block_keys = 128;
  Shape query_lengths = {1};
  Shape key_lengths = {1};
  int64_t padding = 0;  // tokens past the longest sequence, or in TND after the last
  double density = 0.5;
  int64_t dropped_first_blocks = 0;
  bool heads_share_blocks = false;  // by a stride of 0
  bool has_block_mask = true;
  double scale = 0.125;
  double offset = 0;                 // added to every element of the queries and keys
  double key_rise = 0;               // added to every element of a key, for each 128 keys before it
  bool poisons_unseen_keys = false;  // NaN in each key and value that no query sees
  bool strided = false;
  int64_t inner_precise = 0;

  int64_t mask_type = 0;
  int64_t tokens_before = INT32_MAX;
  int64_t tokens_after = INT32_MAX;
  int64_t token_mask_rank = 0;  // 2 or 4, or 0 for no attenMask
  int64_t page_size = 0;
  std::string page_layout = "PA_BBND";  // or PA_BNBD; or "3-D" or "4-D", under the query's layout name
};

// Within what Ascend takes.
SparseCase RandomSparseCase(Random& random);
// Any head size, float32, fine blocks, and each maskType. No pages.
SparseCase RandomExtendedCase(Random& random);

// Runs `body` in a fresh process that has FOOTHILL_EXTENSIONS=1 and a device.
void WithExtensions(const std::function<void(aclrtStream)>& body);

// One side of the attention: where each token's row lies among a tensor's values.
struct TokenRows {
  TokenRows(const SparseCase& config, Shape sequence_lengths, int64_t head_count);

  Shape ShapeWith(int64_t features) const;
  int64_t Row(int64_t sequence, int64_t head, int64_t token) const;
  // Normal numbers, with NaN in the padding.
  std::vector<double> Noise(int64_t features, double offset, Random& random, double rise = 0) const;

  std::string layout;
  Shape lengths;
  int64_t heads;
  Shape starts;
  int64_t padded;
  int64_t spare;
};

struct SparseOutcome {
  std::vector<double> output, expected_output, lse, expected_lse;
};

class SparseScene {
 public:
  SparseScene(SparseCase sparse_case, Random& random);

  // Poisoned, and strided if the case is.
  DeviceTensor Make(aclDataType type, const Shape& shape) const;

  // Calls visit(row of the query, its visible keys). A key's position is its row among k and v.
  void ForEachQuery(const std::function<void(int64_t, const std::vector<VisibleKey>&)>& visit) const;

  SparseOutcome Run(aclrtStream stream) const;
  void ExpectAccurate(aclrtStream stream) const;

  SparseCase config;
  TokenRows queries;
  TokenRows keys;
  std::vector<double> q, k, v;
  BlockSparseCall call;

 private:
  void MakeBlockMask();
  void MakeTokenMask();
  void PoisonUnseenKeys();
  void MakePages();
  bool Sees(int64_t sequence, int64_t head, int64_t query, int64_t key) const;

  Random& random_;
  Shape block_grid_, token_grid_;
  std::vector<double> kept_, hidden_;
};

}  // namespace foothill::test
