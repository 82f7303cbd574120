// ATB's SelfAttentionOperation with calcType PA_ENCODER.
#pragma once

#include <optional>

#include "atb/infer_op_params.h"
#include "core/export.h"
#include "core/policy.h"
#include "core/tensor_view.h"
#include "ops/plan_builder.h"

namespace foothill {

using SelfAttentionParam = atb::infer::SelfAttentionParam;

// The inputs that the parameters call for and no others, unchecked. They may be strided, and must have passed
// CheckAddressable.
struct SelfAttentionInputs {
  std::optional<TensorView> query;
  std::optional<TensorView> key;
  std::optional<TensorView> value;
  std::optional<TensorView> mask;     // a compressed one that is never read may be left out
  std::optional<TensorView> lengths;  // in host memory, and read while planning
  std::optional<TensorView> slopes;
  std::optional<TensorView> score_scales;
  std::optional<TensorView> score_offsets;  // the offsets are never read, and may be left out
  std::optional<TensorView> output_scales;
  std::optional<TensorView> output_offsets;
  std::optional<TensorView> weight_steps;
  std::optional<TensorView> log_n;
  bool mask_is_nz = false;
};

// What needs no tensor to check. The other two take only parameters that have passed.
FOOTHILL_PRIVATE void CheckSelfAttentionParam(const SelfAttentionParam& param, const Policy& policy);

// The output's type and shape, from those of the inputs.
FOOTHILL_PRIVATE TensorView InferSelfAttention(const SelfAttentionParam& param, const SelfAttentionInputs& inputs,
                                               const Policy& policy);

FOOTHILL_PRIVATE void PlanSelfAttention(const SelfAttentionParam& param, const SelfAttentionInputs& inputs,
                                        const TensorView& output, PlanBuilder& builder);

}  // namespace foothill
