// Operators that treat each element by itself.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "core/problems/slots.h"
#include "core/scalar_value.h"

namespace foothill {

// Between views of one shape, with any strides and up to 8 dims, among kConvertedTypes. To a float it rounds to nearest
// even, by way of float32 for the halves, and keeps subnormals. Between integers it wraps. From a float to an integer
// it truncates and saturates, and NaN gives 0. The views may be the same elements.
struct ConvertProblem {
  TensorView to;
  TensorView from;

  void Bind(const Binder& bind) { bind(to, from); }
};

enum class ElementwiseFunctor : uint8_t;  // of core/elementwise_functors.h, which few files need

// An input whose value is the sum of an element's coordinates, each times a step. Not for computing in float32.
struct Ramp {
  Dims steps;
};

// A tensor has the output's shape, with strides of 0 where it broadcasts.
using ElementwiseInput = std::variant<TensorView, ScalarValue, Ramp>;

// output = functor(inputs...), converted as in a ConvertProblem. The output may be exactly an input.
//
// `promoted` says how to compute. Float32 and the halves mean float32. Float64 is only for Copy and Add. With any
// other, the tensors and the result wrap into that type, and the scalars are taken as they are.
struct ElementwiseProblem {
  static constexpr int kHighestRank = 8;
  static constexpr int kMostInputs = 4;

  ElementwiseFunctor functor;
  DType promoted;
  TensorView output;  // not empty
  std::vector<ElementwiseInput> inputs = {};

  void Bind(const Binder& bind) {
    bind(output);
    for (ElementwiseInput& input : inputs) {
      if (auto* view = std::get_if<TensorView>(&input)) bind(*view);
    }
  }
};

}  // namespace foothill
