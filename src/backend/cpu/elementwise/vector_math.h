#pragma once

#include <numbers>

#include "backend/cpu/simd/simd.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// The Math of backend/elementwise/functors.h, over all of float's range.
struct VectorMath {
  static HWY_INLINE Floats Constant(float value) { return Splat(value); }

  static HWY_INLINE Floats Exp(Floats x) {
    // Past these the result is 0 or infinite. Min and Max would lose a NaN on some targets.
    x = hn::IfThenElse(x < Splat(-105), Splat(-105), hn::IfThenElse(x > Splat(89), Splat(89), x));
    // x = n ln 2 + rest. The first part of ln 2 is short, so that its product with n is exact.
    const Floats log2e = Splat(std::numbers::log2e_v<float>);
    const Floats magic = Splat(0x1.8p23F);
    const Floats shifted = hn::MulAdd(x, log2e, magic);
    const Floats n = shifted - magic;
    constexpr float kLn2High = 0x1.62Ep-1F;
    constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
    const Floats rest = hn::NegMulAdd(n, Splat(kLn2Low), hn::NegMulAdd(n, Splat(kLn2High), x));
    // 2^n may be no float, so it comes as two factors.
    const Words exponents = BitsOf(shifted) - BitsOf(magic) + hn::Set(WordTag(), 2 * 127);
    const Words half = hn::ShiftRight<1>(exponents);
    return Exp2<true>(rest * log2e) * FromBits(hn::ShiftLeft<23>(half)) * FromBits(hn::ShiftLeft<23>(exponents - half));
  }
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
