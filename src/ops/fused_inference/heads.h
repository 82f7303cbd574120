// The fused operator's tensors of heads and their lengths, in the front's layouts.
#pragma once

#include "ops/attention/layout.h"
#include "ops/fused_inference/fused_inference.h"

namespace foothill {

struct FusedHeads {
  FusedHeads(const FusedInference& call, const Policy& policy);

  bool packed() const { return layout == Layout::kTnd; }
  // Ascend takes one query for each sequence another way, with rules of its own.
  bool decodes() const { return !packed() && query.shape[TokenAxis(layout)] == 1; }

  // Copies the shared prefix and the keys after it into the workspace, and makes those the keys. Likewise the values.
  void PrependPrefix(const FusedInference& call, PlanBuilder& builder);

  Layout layout;
  Layout key_layout;
  TensorView query;
  TensorView output;
  std::optional<TensorView> lse;
  std::vector<TensorView> keys;  // one, or one for each sequence
  std::vector<TensorView> values;
  Dims query_lengths;  // by sequence
  Dims key_lengths;

 private:
  void ReadKeys(const FusedInference& call, const Policy& policy);
  void ReadOutputs(const FusedInference& call);
  void ReadLengths(const FusedInference& call);
};

}  // namespace foothill
