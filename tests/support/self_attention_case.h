// A call of ATB's self-attention on random data, with its result by the formula in float64.
#pragma once

#include "support/atb_call.h"

namespace foothill::test {

using AttentionParam = atb::infer::SelfAttentionParam;

struct SelfAttentionCase {
  // What a stored mask holds. kCausal and kLateStart use the values that mean "hidden" and nothing else.
  enum class Pattern : uint8_t { kNoise, kCausal, kLateStart };

  AttentionParam param;
  aclDataType type = ACL_BF16;  // of the output and the mask
  int64_t key_size = 64;
  int64_t value_size = 64;
  Shape query_lengths;
  Shape key_lengths;
  int64_t spare_tokens = 0;  // after the last sequence, or after the longest if padded
  bool flat = false;         // tensors of rank 2
  bool padded_keys = false;  // under MLA
  Shape mask_shape;          // before any change to NZ. A compressed table is left poisoned, since it is never read
  bool nz = false;
  bool byte_mask = false;
  Pattern pattern = Pattern::kNoise;
  aclDataType factor_type = ACL_FLOAT;
  aclDataType length_type = ACL_INT32;
};

struct SelfAttentionData {
  SelfAttentionData(const SelfAttentionCase& config, Random& random);

  std::vector<AtbArgument> inputs;
  Shape output_shape;
  std::vector<double> expected;
  // For int8: how far the weights that lie on a rounding tie, to within float32's error, can move each element.
  std::vector<double> tie_slack;
};

}  // namespace foothill::test
