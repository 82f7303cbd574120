// RMS, layer and group normalisation, and softmax.
#pragma once

#include <optional>

#include "ops/plan_builder.h"
#include "ops/rows/row_checks.h"

namespace foothill {

// As NormProblem names them.
struct NormTensors {
  NamedView input;
  std::optional<NamedView> addend = std::nullopt;
  std::optional<NamedView> scale = std::nullopt;
  std::optional<NamedView> shift = std::nullopt;
  NamedView output;
  std::optional<NamedView> mean = std::nullopt;
  std::optional<NamedView> rstd = std::nullopt;
  std::optional<NamedView> sum = std::nullopt;
};

struct GroupNormSizes {
  int64_t batch;
  int64_t channels;
  int64_t pixels;
  int64_t groups;
};

// Needs a scale and an rstd.
void PlanRmsNorm(const NormTensors& tensors, double epsilon, PlanBuilder& builder);
void PlanLayerNorm(const NormTensors& tensors, const Dims& normalized_shape, double epsilon, PlanBuilder& builder);
void PlanGroupNorm(NormTensors tensors, const GroupNormSizes& sizes, double epsilon, PlanBuilder& builder);

void PlanSoftmax(SoftmaxForm form, const NamedView& self, int64_t dim, const NamedView& out, PlanBuilder& builder);
void PlanCrossEntropy(const NamedView& features, const NamedView& labels, const NamedView& loss,
                      const NamedView& backprop, PlanBuilder& builder);

}  // namespace foothill
