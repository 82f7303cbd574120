// The functors of neural networks' activations. A NaN goes through each.
#pragma once

#include "backend/elementwise/functors.h"

namespace foothill::functors {

FOOTHILL_FUNCTOR(Relu, V self) { return Math::Select(self < Math::Constant(0), Math::Constant(0), self); }
FOOTHILL_FUNCTOR(LeakyRelu, V self, V slope) { return Math::Select(self > Math::Constant(0), self, self * slope); }
FOOTHILL_FUNCTOR(Threshold, V self, V threshold, V value) { return Math::Select(self <= threshold, value, self); }

FOOTHILL_FUNCTOR(Sigmoid, V self) { return Math::Constant(1) / (Math::Constant(1) + Math::Exp(Math::Neg(self))); }
FOOTHILL_FUNCTOR(Silu, V self) { return self / (Math::Constant(1) + Math::Exp(Math::Neg(self))); }

FOOTHILL_FUNCTOR(Hardsigmoid, V self) {
  const V raised = Relu::Apply<Math>(self + Math::Constant(3));
  return Math::Select(raised > Math::Constant(6), Math::Constant(6), raised) * Math::Constant(1.0F / 6);
}
FOOTHILL_FUNCTOR(Hardswish, V self) { return self * Hardsigmoid::Apply<Math>(self); }

// Both forms avoid 1 + erf and 1 + tanh, which cancel for negative inputs.
FOOTHILL_FUNCTOR(GeluErf, V self) {
  return self * Math::Constant(0.5F) * Math::Erfc(self * Math::Constant(-0.707106781F));
}
FOOTHILL_FUNCTOR(GeluTanh, V self) {
  constexpr double kScale = -2 * 0.7978845608028654;  // the latter is sqrt(2 / pi)
  const V slope = Math::Constant(static_cast<float>(kScale)) +
                  Math::Constant(static_cast<float>(kScale * 0.044715)) * (self * self);
  return self / (Math::Constant(1) + Math::Exp(self * slope));
}

FOOTHILL_FUNCTOR(Elu, V self, V alpha, V scale, V input_scale) {
  return Math::Select(self > Math::Constant(0), self * scale, alpha * scale * Math::Expm1(self * input_scale));
}

// ln(1 + e^z) = max(z, 0) + ln(1 + e^-|z|), which cannot overflow whatever the threshold.
FOOTHILL_FUNCTOR(Softplus, V self, V beta, V threshold) {
  const V scaled = self * beta;
  const V soft = Relu::Apply<Math>(scaled) + Math::Log1p(Math::Exp(Math::Neg(Math::Abs(scaled))));
  return Math::Select(scaled > threshold, self, soft / beta);
}

}  // namespace foothill::functors
