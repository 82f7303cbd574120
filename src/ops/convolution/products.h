// Convolutions as matrix products over their windows, which are made a bounded chunk at a time.
#pragma once

#include "ops/plan_builder.h"

namespace foothill {

// Checked, not empty, and with three spatial axes.
struct ConvolutionViews {
  TensorView input;
  TensorView weight;
  std::optional<TensorView> bias;
  TensorView output;
  std::array<Sliding, SlidingWindows::kAxes> sliding;
  int64_t groups;
  Narrowing narrowing;
};

// Unfolds the input, and multiplies.
void AddConvolution(const ConvolutionViews& views, PlanBuilder& builder);

// Multiplies, and folds the products into the output.
void AddTransposedConvolution(const ConvolutionViews& views, PlanBuilder& builder);

}  // namespace foothill
