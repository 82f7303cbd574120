// Bias, activation and rounding, while the sums are still in the first-level cache.
#pragma once

#include <array>
#include <numbers>

#include "backend/cpu/matmul/matmul.h"
#include "backend/cpu/simd/elements.h"
#include "core/arithmetic.h"

namespace foothill::cpu::FOOTHILL_TARGET {

HWY_INLINE Floats Activate(Floats z, Activation activation) {
  if (activation == Activation::kNone) return z;
  if (activation == Activation::kRelu) return hn::IfThenZeroElse(z < Zeros(), z);
  // The others are z / (1 + 2^power).
  constexpr float kLog2e = std::numbers::log2e_v<float>;
  constexpr float kGeluScale = -2 * 0.7978845608F * kLog2e;
  const Floats slope = activation == Activation::kGelu
                           ? hn::MulAdd(z * z, Splat(kGeluScale * 0.044715F), Splat(kGeluScale))
                           : Splat(activation == Activation::kSilu ? -kLog2e : -1.702F * kLog2e);
  const Floats power = z * slope;
  return hn::IfThenZeroElse(power > Splat(126), z / (Splat(1) + Exp2(power)));
}

// Where a block's rows start in one of the outputs.
class OutputRows {
 public:
  OutputRows(const TensorView& view, const MatmulBlock& block) : stride_(view.strides[4]) {
    const Dims& shape = view.shape;
    const Dims& strides = view.strides;
    for (int64_t index = 0; index < block.rows; ++index) {
      const int64_t row = block.first_row + index;
      const int64_t run = row / shape[3];
      starts_[index] = reinterpret_cast<uint16_t*>(view.data) + block.batch * strides[0] + run / shape[2] * strides[1] +
                       run % shape[2] * strides[2] + row % shape[3] * strides[3] + block.first_column * stride_;
    }
  }

  template <class T>
  T* At(int64_t row, int64_t column) const {
    return reinterpret_cast<T*>(starts_[row] + column * stride_);
  }
  int64_t stride() const { return stride_; }

 private:
  int64_t stride_;
  std::array<uint16_t*, kMostBlockRows> starts_;
};

// Rows and columns count from the block's first.
class Epilogue {
 public:
  // `bias` has room for the block's columns in whole vectors.
  Epilogue(const MatmulProblem& problem, const MatmulBlock& block, float* bias)
      : type_(problem.output.type), activation_(problem.activation), bias_(bias), output_(problem.output, block) {
    if (problem.preactivation) preactivation_.emplace(*problem.preactivation, block);
    if (!problem.bias) {
      std::fill_n(bias, RoundUp(block.columns, kLanes), 0.0F);
      return;
    }
    const TensorView& view = *problem.bias;
    const int64_t stride = view.strides[1];
    WithFloatElement(view.type, [&]<class T>(T) {
      const T* from =
          reinterpret_cast<const T*>(view.data) + block.batch * view.strides[0] + block.first_column * stride;
      for (int64_t column = 0; column < block.columns; column += kLanes) {
        Store(LoadSome(from + column * stride, stride, block.columns - column), bias + column);
      }
    });
  }

  void Prefetch(int64_t first_row, int64_t rows, int64_t first_column, int64_t columns) const {
    for (int64_t row = first_row; row < first_row + rows; ++row) {
      for (int64_t column = first_column; column < first_column + columns; column += 32) {
        __builtin_prefetch(output_.At<uint16_t>(row, column), 1);
        if (preactivation_) __builtin_prefetch(preactivation_->At<uint16_t>(row, column), 1);
      }
    }
  }

  void Write(const float* sums, int64_t pitch, int64_t first_row, int64_t rows, int64_t first_column,
             int64_t columns) const {
    const auto write = [&]<class T>(const OutputRows& output, Activation activation) {
      const int64_t stride = output.stride();
      const float* bias = bias_ + first_column;
      for (int64_t row = 0; row < rows; ++row) {
        const float* from = sums + row * pitch;
        T* to = output.At<T>(first_row + row, first_column);
        ForEachVector(columns, [=](int64_t column, int64_t count) FOOTHILL_INLINE_LAMBDA {
          StoreSome(Activate(Load(from + column) + Load(bias + column), activation), to + column * stride, stride,
                    count);
        });
      }
    };
    const auto write_typed = [&](const OutputRows& output, Activation activation) {
      type_ == DType::kBfloat16 ? write.template operator()<Bfloat>(output, activation)
                                : write.template operator()<Half>(output, activation);
    };
    write_typed(output_, activation_);
    if (preactivation_) write_typed(*preactivation_, Activation::kNone);
  }

 private:
  DType type_;
  Activation activation_;
  const float* bias_;
  OutputRows output_;
  std::optional<OutputRows> preactivation_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
