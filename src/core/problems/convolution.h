// Moving between an image and its sliding windows, which makes a convolution a matrix product.
#pragma once

#include <array>
#include <optional>

#include "core/problems/slots.h"

namespace foothill {

// Along one axis, tap t of window w lies at w * stride + t * dilation - padding in the image, or outside it.
struct Sliding {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;  // of any sign
};

// No view is empty, and each has any strides that are not negative.
struct SlidingWindows {
  static constexpr int kAxes = 3;
  static constexpr int kFirstAxis = 2;  // of the image's three, and of the taps'
  static constexpr int kFirstWindowAxis = kFirstAxis + kAxes;

  TensorView image;    // [batch, channels, depth, height, width]
  TensorView windows;  // [batch, channels, three axes of taps, three axes of windows]
  std::array<Sliding, kAxes> sliding;
};

// Each tap becomes its element of the image, or 0. The views have one type, of 2 or 4 bytes.
struct UnfoldProblem : SlidingWindows {
  void Bind(const Binder& bind) { bind(image, windows); }
};

// Each element of the image becomes the bias plus all its taps, summed in float32 and rounded once. The windows are
// FLOAT, and the others FLOAT, FLOAT16 or BF16.
struct FoldProblem : SlidingWindows {
  std::optional<TensorView> bias;  // [channels]

  void Bind(const Binder& bind) { bind(image, windows, bias); }
};

}  // namespace foothill
