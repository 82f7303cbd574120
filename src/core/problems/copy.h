// Moving elements, with no arithmetic.
#pragma once

#include "core/problems/slots.h"

namespace foothill {

// Between views of one shape and one element size, with any strides. If they overlap, the result is that of reading all
// of `from` first. `from` may be on another device of this process.
struct CopyProblem {
  TensorView to;
  TensorView from;

  void Bind(const Binder& bind) { bind(to, from); }
};

// Clears every byte of a contiguous view.
struct ClearProblem {
  TensorView to;

  void Bind(const Binder& bind) { bind(to); }
};

}  // namespace foothill
