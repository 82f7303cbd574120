// What each elementwise functor computes, written once for all backends. The activations are in activations.h.
//
// V is a vector of floats on the CPU, a float on the GPU, or an Integer. Math goes with it, and offers what V's
// operators do not.
#pragma once

#include "backend/elementwise/integers.h"

// Defines a functor. Its body follows.
#define FOOTHILL_FUNCTOR(name, ...)                     \
  struct name {                                         \
    template <class Math, class V>                      \
    static FOOTHILL_KERNEL_INLINE V Apply(__VA_ARGS__); \
  };                                                    \
  template <class Math, class V>                        \
  FOOTHILL_KERNEL_INLINE V name::Apply(__VA_ARGS__)

namespace foothill::functors {

template <class Math, class Condition>
FOOTHILL_KERNEL_INLINE auto OneIf(Condition condition) {
  return Math::Select(condition, Math::Constant(1), Math::Constant(0));
}

FOOTHILL_FUNCTOR(Copy, V self) { return self; }
FOOTHILL_FUNCTOR(Abs, V self) { return Math::Abs(self); }
FOOTHILL_FUNCTOR(Neg, V self) { return Math::Neg(self); }
FOOTHILL_FUNCTOR(Sign, V self) { return OneIf<Math>(self > Math::Constant(0)) - OneIf<Math>(self < Math::Constant(0)); }
FOOTHILL_FUNCTOR(Sqrt, V self) { return Math::Sqrt(self); }
FOOTHILL_FUNCTOR(Exp, V self) { return Math::Exp(self); }
FOOTHILL_FUNCTOR(Log, V self) { return Math::Log(self); }
FOOTHILL_FUNCTOR(Sin, V self) { return Math::Sin(self); }
FOOTHILL_FUNCTOR(Cos, V self) { return Math::Cos(self); }
FOOTHILL_FUNCTOR(Tanh, V self) { return Math::Tanh(self); }

FOOTHILL_FUNCTOR(Add, V self, V other, V alpha) { return self + alpha * other; }
FOOTHILL_FUNCTOR(Sub, V self, V other, V alpha) { return self - alpha * other; }
FOOTHILL_FUNCTOR(Mul, V self, V other) { return self * other; }
FOOTHILL_FUNCTOR(Div, V self, V other) { return self / other; }
FOOTHILL_FUNCTOR(DivTrunc, V self, V other) { return Math::TruncatedQuotient(self, other); }
FOOTHILL_FUNCTOR(Addcdiv, V self, V tensor1, V tensor2, V value) { return self + value * tensor1 / tensor2; }
FOOTHILL_FUNCTOR(Pow, V self, V exponent) { return Math::Pow(self, exponent); }

// The exact remainder says whether the truncated quotient is too high. That also catches a quotient that was rounded
// up to a whole number, such as 1 / 0.1F.
FOOTHILL_FUNCTOR(DivFloor, V self, V other) {
  const V zero = Math::Constant(0);
  const V quotient = Math::TruncatedQuotient(self, other);
  const V remainder = Math::Select(quotient == zero, self, Math::MulAdd(Math::Neg(quotient), other, self));
  return quotient - OneIf<Math>(Sign::Apply<Math>(remainder) * Sign::Apply<Math>(other) < zero);
}

// A NaN on either side gives NaN.
FOOTHILL_FUNCTOR(Max, V self, V other) {
  return Math::Select(Math::IsNaN(other), other, Math::Select(self < other, other, self));
}
FOOTHILL_FUNCTOR(Min, V self, V other) {
  return Math::Select(Math::IsNaN(other), other, Math::Select(self > other, other, self));
}
FOOTHILL_FUNCTOR(Clamp, V self, V low, V high) { return Min::Apply<Math>(Max::Apply<Math>(self, low), high); }

FOOTHILL_FUNCTOR(Equal, V self, V other) { return OneIf<Math>(self == other); }
FOOTHILL_FUNCTOR(Greater, V self, V other) { return OneIf<Math>(self > other); }
FOOTHILL_FUNCTOR(GreaterUnsigned, V self, V other) { return OneIf<Math>(self.bits() > other.bits()); }
FOOTHILL_FUNCTOR(IsZero, V self) { return OneIf<Math>(self == Math::Constant(0)); }

FOOTHILL_FUNCTOR(MaskedFill, V self, V mask, V value) { return Math::Select(mask == Math::Constant(0), self, value); }
FOOTHILL_FUNCTOR(KeepUpTo, V self, V place, V last) { return Math::Select(place <= last, self, Math::Constant(0)); }

}  // namespace foothill::functors
