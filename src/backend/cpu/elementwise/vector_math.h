#pragma once

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <numbers>

#include "backend/cpu/simd/simd.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// The Math of backend/elementwise/functors.h, over all of float's range.
class VectorMath {
 public:
  using Mask = hn::Mask<FloatTag>;

  static HWY_INLINE Floats Constant(float value) { return Splat(value); }
  static HWY_INLINE Floats Select(Mask condition, Floats yes, Floats no) { return hn::IfThenElse(condition, yes, no); }
  static HWY_INLINE Mask IsNaN(Floats x) { return hn::IsNaN(x); }
  static HWY_INLINE Floats Neg(Floats x) { return hn::Neg(x); }
  static HWY_INLINE Floats Abs(Floats x) { return hn::AndNot(Splat(-0.0F), x); }
  static HWY_INLINE Floats Sqrt(Floats x) { return hn::Sqrt(x); }
  static HWY_INLINE Floats TruncatedQuotient(Floats a, Floats b) { return hn::Trunc(a / b); }

  // With one rounding.
  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats c) {
#if HWY_TARGET == HWY_SCALAR
    return Splat(std::fma(a.raw, b.raw, c.raw));
#else
    return hn::MulAdd(a, b, c);
#endif
  }

  static HWY_INLINE Floats Exp(Floats x) {
    const auto [n, rest] = ReduceByLn2(Clamp(x, -105, 89));  // past these the result is 0 or infinite
    const Floats power = Splat(1) + Expm1NearZero(rest);
#if HWY_TARGET <= HWY_AVX3
    return Floats{_mm512_scalef_ps(power.raw, n.raw)};
#else
    // 2^n may be no float, so it comes as two factors.
    const Words exponents = WordsOf(n, 2 * 127);
    const Words half = hn::ShiftRight<1>(exponents);
    return power * FromBits(hn::ShiftLeft<23>(half)) * FromBits(hn::ShiftLeft<23>(exponents - half));
#endif
  }

  static HWY_INLINE Floats Expm1(Floats x) {
    const auto [n, rest] = ReduceByLn2(Clamp(x, -30, 89));
    const Floats half_power = FromBits(hn::ShiftLeft<23>(WordsOf(n, 126)));
    return hn::MulAdd(half_power, Expm1NearZero(rest), half_power - Splat(0.5F)) * Splat(2);
  }

  static HWY_INLINE Floats Tanh(Floats x) {
    const Floats growth = Expm1(Clamp(x + x, -20, 20));
    return growth / (growth + Splat(2));
  }

  static HWY_INLINE Floats Log(Floats x) {
    const Floats edge = Select(x == Zeros(), Splat(-kInfinity), Select(x < Zeros(), Splat(NAN), x));
    const Mask ordinary = hn::And(x > Zeros(), x < Splat(kInfinity));
    return Select(ordinary, hn::Log(FloatTag(), Select(ordinary, x, Splat(1))), edge);
  }

  // For x from 0 to 1, which is all that the functors ask.
  static HWY_INLINE Floats Log1p(Floats x) { return hn::Log1p(FloatTag(), x); }

  static HWY_INLINE Floats Erfc(Floats x) {
    // erfc(a) = t exp(-a^2) p(t), where p is a minimax fit for a up to 10.2, with a relative error of 2e-7.
    const Floats a = Abs(x);
    const Floats t = Splat(2.5F) / (Splat(2.5F) + a);
    const Floats fit = Polynomial(t, 0.04161283F, -0.142081633F, 0.0876571685F, 0.0837325975F, 0.0827035829F,
                                  0.192127541F, 0.202214003F, 0.226397008F, 0.225636959F);
    const Floats tail = t * fit * Exp(Neg(a * a));
    return Select(x < Zeros(), Splat(2) - tail, tail);
  }

  static HWY_INLINE Floats Sin(Floats x) {
    const Mask near = Abs(x) < Splat(kFarthestAngle);
    return Mended(hn::Sin(FloatTag(), hn::IfThenElseZero(near, x)), near, x, x,
                  [](float angle, float) { return std::sin(angle); });
  }

  static HWY_INLINE Floats Cos(Floats x) {
    const Mask near = Abs(x) < Splat(kFarthestAngle);
    return Mended(hn::Cos(FloatTag(), hn::IfThenElseZero(near, x)), near, x, x,
                  [](float angle, float) { return std::cos(angle); });
  }

  static HWY_INLINE Floats Pow(Floats base, Floats exponent) {
#if HWY_TARGET == HWY_SCALAR
    return Splat(std::pow(base.raw, exponent.raw));
#else
    const Floats size = Abs(base);
    const Mask ordinary = hn::And(hn::And(size > Zeros(), size < Splat(kInfinity)), Abs(exponent) < Splat(kInfinity));
    const hn::Half<FloatTag> half;
    const Floats power = hn::Combine(FloatTag(), PowInDoubles(hn::UpperHalf(half, size), hn::UpperHalf(half, exponent)),
                                     PowInDoubles(hn::LowerHalf(size), hn::LowerHalf(exponent)));
    const auto is_whole = [](Floats x) FOOTHILL_INLINE_LAMBDA { return hn::Trunc(x) == x; };
    const Floats of_negative =
        Select(is_whole(exponent), Select(is_whole(exponent * Splat(0.5F)), power, Neg(power)), Splat(NAN));
    return Mended(Select(base < Zeros(), of_negative, power), ordinary, base, exponent,
                  [](float x, float y) { return std::pow(x, y); });
#endif
  }

 private:
  static constexpr float kFarthestAngle = 39000;  // that Highway reduces well
  static constexpr float kRounder = 0x1.8p23F;    // a sum with it has no bits for a fraction

  // A NaN stays. On x86, Min and Max then give their second operand.
  static HWY_INLINE Floats Clamp(Floats x, float low, float high) {
#if HWY_TARGET <= HWY_AVX2
    return hn::Min(Splat(high), hn::Max(Splat(low), x));
#else
    return Select(x < Splat(low), Splat(low), Select(x > Splat(high), Splat(high), x));
#endif
  }

  // From the highest power down.
  template <class... Terms>
  static HWY_INLINE Floats Polynomial(Floats x, float highest, Terms... terms) {
    Floats sum = Splat(highest);
    ((sum = hn::MulAdd(sum, x, Splat(terms))), ...);
    return sum;
  }

  // For a small whole number. Unlike a conversion, it spends nothing on those that are out of range.
  static HWY_INLINE Words WordsOf(Floats whole, float plus) {
    return BitsOf(whole + Splat(kRounder + plus)) - BitsOf(Splat(kRounder));
  }

  // x = n ln 2 + rest
  struct Reduced {
    Floats n;
    Floats rest;
  };

  static HWY_INLINE Reduced ReduceByLn2(Floats x) {
    const Floats n = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), Splat(kRounder)) - Splat(kRounder);
    constexpr float kLn2High = 0x1.62Ep-1F;  // short, so that its product with n is exact
    constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
    return {n, hn::NegMulAdd(n, Splat(kLn2Low), hn::NegMulAdd(n, Splat(kLn2High), x))};
  }

  // Taylor's series, for |x| up to ln 2 / 2.
  static HWY_INLINE Floats Expm1NearZero(Floats x) {
    return hn::MulAdd(Polynomial(x, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F), x * x, x);
  }

#if HWY_TARGET != HWY_SCALAR
  // In floats, the logarithm's error would be multiplied by the exponent, and 2^10 would not be 1024.
  using HalfFloats = hn::Vec<hn::Half<FloatTag>>;
  static HWY_INLINE HalfFloats PowInDoubles(HalfFloats base, HalfFloats exponent) {
    const hn::Repartition<double, FloatTag> tag;
    const auto logarithm = hn::Log(tag, hn::PromoteTo(tag, base)) * hn::PromoteTo(tag, exponent);
    return hn::DemoteTo(hn::Half<FloatTag>(),
                        hn::Exp(tag, hn::Clamp(logarithm, hn::Set(tag, -200), hn::Set(tag, 200))));
  }
#endif

  // The lanes that are not `right` come from the C library.
  static HWY_INLINE Floats Mended(Floats results, Mask right, Floats x, Floats y, float (*exact)(float, float)) {
    if (HWY_LIKELY(hn::AllTrue(FloatTag(), right))) return results;
    return Select(right, results, LaneByLane(x, y, exact));
  }

  static HWY_NOINLINE Floats LaneByLane(Floats x, Floats y, float (*function)(float, float)) {
    std::array<float, kLanes> first;
    std::array<float, kLanes> second;
    Store(x, first.data());
    Store(y, second.data());
    for (int64_t lane = 0; lane < kLanes; ++lane) first[lane] = function(first[lane], second[lane]);
    return Load(first.data());
  }
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
