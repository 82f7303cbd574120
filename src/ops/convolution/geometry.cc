#include "ops/convolution/geometry.h"

#include <algorithm>

#include "core/error.h"
#include "ops/copy/parts.h"

namespace foothill {

Dims ForEachSpatialAxis(const Dims& values, std::string_view name, int64_t axes, int64_t least) {
  if (values.size() != 1 && std::ssize(values) != axes) {
    Refuse("{} is {}, expected one value, or one for each of the {} spatial dims", name, ToString(values), axes);
  }
  if (std::ranges::min(values) < least || std::ranges::max(values) > INT32_MAX) {
    Refuse("{} is {}, expected values from {} to 2^31 - 1", name, ToString(values), least);
  }
  return values.size() == 1 ? Dims(axes, values[0]) : values;
}

WindowGeometry::WindowGeometry(Dims tap_counts, const Dims& stride, const Dims& padding, const Dims& dilation)
    : taps(std::move(tap_counts)),
      strides(ForEachSpatialAxis(stride, "stride", std::ssize(taps), 1)),
      paddings(ForEachSpatialAxis(padding, "padding", std::ssize(taps), 0)),
      dilations(ForEachSpatialAxis(dilation, "dilation", std::ssize(taps), 1)) {}

int64_t WindowGeometry::WindowsIn(size_t axis, int64_t length) const {
  const int64_t reach = RepeatedDim(taps[axis] - 1, dilations[axis], "dilation") + 1;
  const int64_t padded = length + 2 * paddings[axis];
  if (padded < reach) {
    Refuse("spatial dim {} is {} with its padding, expected at least the dilated kernel's {}", axis, padded, reach);
  }
  return (padded - reach) / strides[axis] + 1;
}

int64_t WindowGeometry::LengthOf(size_t axis, int64_t windows, int64_t extra) const {
  const int64_t length = RepeatedDim(windows - 1, strides[axis], "stride") +
                         RepeatedDim(taps[axis] - 1, dilations[axis], "dilation") + 1 + extra - 2 * paddings[axis];
  if (length < 1) Refuse("padding is {}, which leaves nothing of spatial dim {}", ToString(paddings), axis);
  return length;
}

std::array<Sliding, SlidingWindows::kAxes> WindowGeometry::InThreeAxes() const {
  std::array<Sliding, SlidingWindows::kAxes> sliding{};
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    sliding[sliding.size() - taps.size() + axis] = {strides[axis], dilations[axis], paddings[axis]};
  }
  return sliding;
}

TensorView WithThreeSpatialAxes(TensorView view) {
  while (view.rank() < SlidingWindows::kFirstWindowAxis) view = WithAxis(view, SlidingWindows::kFirstAxis, 1, 0);
  return view;
}

TensorView WithAxisSplit(TensorView view, size_t axis, const Dims& dims) {
  int64_t stride = view.strides[axis];
  view = WithoutAxes(view, axis);
  for (size_t part = dims.size(); part-- > 0; stride *= dims[part]) view = WithAxis(view, axis, dims[part], stride);
  return view;
}

}  // namespace foothill
