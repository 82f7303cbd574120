// The windows of a convolution or an unfolding, along one to three spatial axes.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "core/problems/convolution.h"

namespace foothill {

// One value for each spatial axis, from one for each or one for all. Refuses values outside `least` to 2^31 - 1.
Dims ForEachSpatialAxis(const Dims& values, std::string_view name, int64_t axes, int64_t least);

// Each member has a value for each spatial axis.
struct WindowGeometry {
  WindowGeometry(Dims tap_counts, const Dims& stride, const Dims& padding, const Dims& dilation);

  // The windows along an axis of this length. Refuses an axis that holds none.
  int64_t WindowsIn(size_t axis, int64_t length) const;
  // The length that has this many windows, and `extra` elements after them.
  int64_t LengthOf(size_t axis, int64_t windows, int64_t extra) const;

  // With unit axes in front of the ones that there are.
  std::array<Sliding, SlidingWindows::kAxes> InThreeAxes() const;

  Dims taps;
  Dims strides;
  Dims paddings;
  Dims dilations;
};

// From [batch, channels, spatial axes...], by unit axes in front of the spatial ones.
TensorView WithThreeSpatialAxes(TensorView view);

// The view with one axis cut into several, whose dims multiply to its own.
TensorView WithAxisSplit(TensorView view, size_t axis, const Dims& dims);

}  // namespace foothill
