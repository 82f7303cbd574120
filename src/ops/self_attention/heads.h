// The query, key, value and output of self-attention, and the sequences in them.
#pragma once

#include "ops/attention/front.h"
#include "ops/self_attention/feature_set.h"
#include "ops/self_attention/self_attention.h"

namespace foothill {

inline int64_t LongestOf(const Dims& lengths) { return lengths.empty() ? 0 : std::ranges::max(lengths); }

class SelfAttentionHeads {
 public:
  // Checks all that the descriptions alone can show.
  SelfAttentionHeads(const SelfAttentionParam& param, const SelfAttentionInputs& inputs, const Policy& policy);

  const TensorView& output() const { return output_; }  // with no address

  // Reads the lengths. The request has no mask or factors, and borrows from this object.
  AttentionRequest Request(const TensorView& output);

 private:
  // A tensor in one of the front's layouts. Packed tokens have no sequence axis, and so no `sequences`.
  struct Shaped {
    TensorView view;
    Layout layout;
    std::optional<int64_t> sequences;
    int64_t heads;
    int64_t tokens;
    int64_t features;
  };

  void CheckTypes();
  void CheckRanks() const;
  void CheckHeadSizes() const;
  Shaped Read(const TensorView& tensor, std::string_view name, int64_t heads) const;
  Shaped ReadQueryLike(const TensorView& tensor, std::string_view name) const;
  std::pair<Dims, Dims> ReadLengths() const;
  void CheckFit(const Dims& lengths, const Shaped& tensor, std::string_view name) const;

  const SelfAttentionParam& param_;
  const SelfAttentionFeatures has_;
  const Policy& policy_;
  const TensorView& query_tensor_;
  const TensorView& key_tensor_;
  const TensorView& value_tensor_;  // under MLA, the key
  const TensorView& lengths_;
  Shaped query_{};
  Shaped key_{};
  Shaped value_{};
  TensorView output_;
  Shaped given_output_{};
  Dims query_lengths_;
  Dims key_lengths_;
};

}  // namespace foothill
