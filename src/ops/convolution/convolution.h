// The rules of aclnnConvolution and aclnnIm2col. docs/convolution.md has them in words.
#pragma once

#include <optional>

#include "ops/plan_builder.h"

namespace foothill {

struct ConvolutionArguments {
  TensorView input;
  TensorView weight;
  std::optional<TensorView> bias;
  Dims stride;
  Dims padding;
  Dims dilation;
  bool transposed;
  std::optional<Dims> output_padding;
  int64_t groups;
  TensorView output;
  int cube_math_type;
};

void PlanConvolution(const ConvolutionArguments& arguments, PlanBuilder& builder);

struct Im2colArguments {
  TensorView self;
  Dims kernel_size;
  Dims dilation;
  Dims padding;
  Dims stride;
  TensorView out;
};

void PlanIm2col(const Im2colArguments& arguments, PlanBuilder& builder);

}  // namespace foothill
