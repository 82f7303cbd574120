// A batch of matrix products with bias and activation: what an expert layer asks of a backend.
#pragma once

#include <cstdint>
#include <optional>

#include "core/problems/slots.h"

namespace foothill {

// Numbered as actType is.
enum class Activation : uint8_t {
  kNone,
  kGelu,      // the tanh form: z / (1 + exp(-2 sqrt(2/pi) (z + 0.044715 z^3)))
  kSilu,      // z / (1 + exp(-z))
  kRelu,      // NaN stays NaN
  kFastGelu,  // z / (1 + exp(-1.702 z))
};

// z = left . right + bias, summed in float32. Each output is rounded once from that.
//
// No dim is 0, and no output overlaps an input. All views but the bias have one type, FLOAT16 or BF16.
struct MatmulProblem {
  TensorView left;                 // [batch, rows, depth], contiguous
  TensorView right;                // [batch, depth, columns], with a stride of 1 along the depth or the columns
  std::optional<TensorView> bias;  // [batch, columns], FLOAT16 or FLOAT, any strides
  Activation activation = Activation::kNone;

  // [batch, a, b, c, columns] with any strides, where a * b * c = rows. A chunk of an expert's rows holds a few from
  // each rank, and the three axes put them back in their places.
  TensorView output;                        // activation(z)
  std::optional<TensorView> preactivation;  // z

  int64_t batch() const { return left.shape[0]; }
  int64_t rows() const { return left.shape[1]; }
  int64_t depth() const { return left.shape[2]; }
  int64_t columns() const { return right.shape[2]; }

  void Bind(const Binder& bind) { bind(left, right, bias, output, preactivation); }
};

}  // namespace foothill
