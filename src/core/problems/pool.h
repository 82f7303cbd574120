#pragma once

#include "core/problems/rows.h"

namespace foothill {

// The input pixels that one output pixel takes, along one axis. Never empty.
struct PoolWindow {
  int64_t first;
  int64_t end;
  int64_t with_padding;  // how many, if padding counts

  bool operator==(const PoolWindow&) const = default;
};

// The height or the width. Every size is below 2^31.
struct PoolAxis {
  int64_t input_size = 0;
  int64_t output_size = 0;
  int64_t input_stride = 0;  // in elements
  int64_t output_stride = 0;

  int64_t kernel = 1;
  int64_t step = 0;  // 0 spreads the output's pixels evenly over the input's
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  constexpr PoolWindow WindowOf(int64_t pixel) const {
    const int64_t first = step > 0 ? pixel * step - pad_before : pixel * input_size / output_size;
    const int64_t end = first + kernel < input_size + pad_after ? first + kernel : input_size + pad_after;
    return {first > 0 ? first : 0, end < input_size ? end : input_size, end - first};
  }
};

// Each output pixel is the maximum or the average of a window, among float32, float16 and bfloat16. A NaN wins a
// maximum. Resizing by the nearest pixel is the maximum of one.
struct PoolProblem {
  bool averages = false;
  bool counts_padding = false;
  int64_t divisor = 0;  // 0 for the window's own count
  PoolAxis height{};
  PoolAxis width{};
  RowOperand input{};
  RowOperand output{};
  Rows rows{};  // one for each image plane, of one element

  constexpr float DivisorOf(const PoolWindow& y, const PoolWindow& x) const {
    if (divisor != 0) return static_cast<float>(divisor);
    return static_cast<float>(counts_padding ? y.with_padding * x.with_padding : (y.end - y.first) * (x.end - x.first));
  }

  auto operands() { return std::array{&input, &output}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

}  // namespace foothill
