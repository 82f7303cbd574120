// ATB's mask types, as a band, a token mask and a position bias.
#pragma once

#include "ops/attention/front.h"
#include "ops/self_attention/feature_set.h"
#include "ops/self_attention/self_attention.h"

namespace foothill {

class SelfAttentionMask {
 public:
  // Checks all that the descriptions alone can show.
  SelfAttentionMask(const SelfAttentionParam& param, const SelfAttentionInputs& inputs, DType output_type,
                    const Policy& policy);

  // Checks the mask against the request's lengths, and adds it to the request.
  void AddTo(AttentionRequest& request) const;

 private:
  void CheckType(const TensorView& mask);
  void ReadShape(const TensorView& mask);
  void CheckTable() const;
  bool IsTable(int64_t side) const { return planes_.empty() && rows_ == side && columns_ == side; }
  bool IsCausalTable() const { return IsTable(128) || IsTable(2048); }
  void SetPlaneStrides(int64_t batch, HeadsView& values) const;
  void WarnOfUnequalLengths(const AttentionRequest& request, Lengths longest) const;

  const SelfAttentionParam& param_;
  const SelfAttentionFeatures has_;
  const Policy& policy_;
  const DType output_type_;
  const bool nz_;
  TokenMask tokens_;  // its plane strides are not yet set
  Dims planes_;       // the dims before the rows; none for an NZ mask of one plane
  Dims plane_strides_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  std::string shape_;  // for messages
};

}  // namespace foothill
