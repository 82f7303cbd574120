#include "ops/convolution/convolution.h"

#include <algorithm>

#include "core/dtype_lists.h"
#include "core/error.h"
#include "ops/convolution/geometry.h"
#include "ops/convolution/products.h"
#include "ops/copy/parts.h"
#include "ops/matmul/arrange.h"

namespace foothill {
namespace {

// Returns the output's channels.
int64_t CheckConvolutionChannels(const ConvolutionArguments& arguments) {
  const Dims& weight = arguments.weight.shape;
  const int64_t groups = arguments.groups;
  const int64_t channels = arguments.input.shape[1];
  if (groups < 1 || channels % groups != 0 || weight[0] % groups != 0) {
    Refuse("groups is {}, expected a divisor of input's {} channels and of weight's first dim, {}", groups, channels,
           weight[0]);
  }
  if (arguments.transposed ? weight[0] != channels : weight[1] != channels / groups) {
    Refuse("weight is {}, expected {}, with Cin = {} and groups = {}", ToString(weight),
           arguments.transposed ? "[Cin, Cout / groups, kernel...]" : "[Cout, Cin / groups, kernel...]", channels,
           groups);
  }
  return arguments.transposed ? weight[1] * groups : weight[0];
}

Dims OutputPaddingOf(const ConvolutionArguments& arguments, const WindowGeometry& geometry) {
  const Dims extra = ForEachSpatialAxis(Required(arguments.output_padding, "outputPadding"), "outputPadding",
                                        std::ssize(geometry.taps), 0);
  for (size_t axis = 0; axis < extra.size(); ++axis) {
    if (extra[axis] >= std::max(geometry.strides[axis], geometry.dilations[axis])) {
      Refuse("outputPadding is {}, expected values below the stride or the dilation", ToString(extra));
    }
  }
  return extra;
}

// The batch alone may be empty.
void CheckImageDims(const TensorView& view, std::string_view name, int64_t first_positive) {
  if (std::find(view.shape.begin() + first_positive, view.shape.end(), 0) != view.shape.end()) {
    Refuse("{} is {}: only a batch may be empty", name, ToString(view.shape));
  }
}

}  // namespace

void PlanConvolution(const ConvolutionArguments& arguments, PlanBuilder& builder) {
  const TensorView& input = arguments.input;
  const TensorView& weight = arguments.weight;
  const TensorView& output = arguments.output;
  CheckTypeAmong(input, "input", kFloatTypes);
  CheckTypeAmong(weight, "weight", kFloatTypes);
  CheckTypeAmong(output, "output", kFloatTypes);
  if (input.rank() < 3 || input.rank() > 5)
    Refuse("input is {}, expected [N, C] and 1 to 3 spatial dims", ToString(input.shape));
  if (weight.rank() != input.rank())
    Refuse("weight is {}, expected input's rank, {}", ToString(weight.shape), input.rank());
  CheckImageDims(input, "input", 1);
  CheckImageDims(weight, "weight", 0);
  const int64_t channels = CheckConvolutionChannels(arguments);
  if (arguments.bias) {
    CheckTypeAmong(*arguments.bias, "bias", kFloatTypes);
    CheckShape(*arguments.bias, "bias", {channels}, "[Cout]");
  }

  const WindowGeometry geometry(Dims(weight.shape.begin() + 2, weight.shape.end()), arguments.stride, arguments.padding,
                                arguments.dilation);
  const Dims extra = arguments.transposed ? OutputPaddingOf(arguments, geometry) : Dims();
  Dims shape = {input.shape[0], channels};
  for (size_t axis = 0; axis < geometry.taps.size(); ++axis) {
    const int64_t length = input.shape[2 + axis];
    shape.push_back(arguments.transposed ? geometry.LengthOf(axis, length, extra[axis])
                                         : geometry.WindowsIn(axis, length));
  }
  CheckShape(output, "output", shape, "[N, Cout, the convolved dims...]");
  CheckWritable(output, "output");
  const ConvolutionViews views{WithThreeSpatialAxes(input),          WithThreeSpatialAxes(weight), arguments.bias,
                               WithThreeSpatialAxes(output),         geometry.InThreeAxes(),       arguments.groups,
                               NarrowingOf(arguments.cube_math_type)};
  if (output.empty()) return;
  arguments.transposed ? AddTransposedConvolution(views, builder) : AddConvolution(views, builder);
}

void PlanIm2col(const Im2colArguments& arguments, PlanBuilder& builder) {
  const TensorView& self = arguments.self;
  CheckTypeAmong(self, "self", kFloatTypes);
  if (self.rank() != 3 && self.rank() != 4)
    Refuse("self is {}, expected [N, C, H, W] or [C, H, W]", ToString(self.shape));
  const size_t channel_axis = self.rank() - 3;
  CheckImageDims(self, "self", self.rank() - 3);
  const WindowGeometry geometry(ForEachSpatialAxis(arguments.kernel_size, "kernelSize", 2, 1), arguments.stride,
                                arguments.padding, arguments.dilation);
  const Dims taps = {self.shape[channel_axis], 1, geometry.taps[0], geometry.taps[1]};
  const Dims windows = {1, geometry.WindowsIn(0, self.shape[channel_axis + 1]),
                        geometry.WindowsIn(1, self.shape.back())};

  Dims shape(self.shape.begin(), self.shape.begin() + channel_axis);
  shape.push_back(RepeatedDim(taps[0], taps[2] * taps[3], "kernelSize"));
  shape.push_back(RepeatedDim(windows[1], windows[2], "padding"));
  CheckCopyOutput(arguments.out, "out", self.type, shape, "[N, C * kH * kW, the number of windows]");
  if (arguments.out.empty()) return;
  const auto batched = [&](const TensorView& view) { return channel_axis == 0 ? WithAxis(view, 0, 1, 0) : view; };
  builder.Add(UnfoldProblem{{WithThreeSpatialAxes(batched(self)),
                             WithAxisSplit(WithAxisSplit(batched(arguments.out), 2, windows), 1, taps),
                             geometry.InThreeAxes()}});
}

}  // namespace foothill
