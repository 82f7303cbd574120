// Operators that treat each element by itself.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "core/problems/slots.h"
#include "core/scalar_value.h"

namespace foothill {

// Between contiguous views of one shape, among float32, float16 and bfloat16, to nearest even. Subnormals are kept.
struct ConvertProblem {
  TensorView to;
  TensorView from;

  void Bind(const Binder& bind) { bind(to, from); }
};

enum class ElementwiseOperator : uint8_t;  // a row of core/elementwise_table.h, which few files need

using TensorOrScalar = std::variant<TensorView, ScalarValue>;

// output = functor(inputs...). A float `promoted` is computed in float32 and rounded once, to the output's float type.
// Any other wraps as `promoted` does, and is then converted. The output may be exactly an input.
struct ElementwiseProblem {
  static constexpr int kHighestRank = 8;
  static constexpr int kMostInputs = 4;

  ElementwiseOperator op;
  DType promoted;
  TensorView output;                        // not empty
  std::vector<TensorOrScalar> inputs = {};  // tensors have the output's shape, with strides of 0 where they broadcast

  void Bind(const Binder& bind) {
    bind(output);
    for (TensorOrScalar& input : inputs) {
      if (auto* view = std::get_if<TensorView>(&input)) bind(*view);
    }
  }
};

}  // namespace foothill
