// What each elementwise operator computes, written once for all backends.
//
// V is a vector of floats on the CPU, a float on the GPU, or an Integer. Math is the backend's, and offers what V's
// operators do not: Constant and Exp.
#pragma once

#include "backend/elementwise/integers.h"

namespace foothill::functors {

struct Add {
  template <class Math, class V>
  static FOOTHILL_KERNEL_INLINE V Apply(V self, V other, V alpha) {
    return self + alpha * other;
  }
};

struct Mul {
  template <class Math, class V>
  static FOOTHILL_KERNEL_INLINE V Apply(V self, V other) {
    return self * other;
  }
};

struct Silu {
  template <class Math, class V>
  static FOOTHILL_KERNEL_INLINE V Apply(V self) {
    return self / (Math::Constant(1) + Math::Exp(Math::Constant(0) - self));
  }
};

}  // namespace foothill::functors
