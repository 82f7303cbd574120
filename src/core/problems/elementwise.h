// Operators that treat each element by itself.
#pragma once

#include "core/problems/slots.h"

namespace foothill {

// Between contiguous views of one shape, among float32, float16 and bfloat16, to nearest even. Subnormals are kept.
struct ConvertProblem {
  TensorView to;
  TensorView from;

  void Bind(const Binder& bind) { bind(to, from); }
};

}  // namespace foothill
