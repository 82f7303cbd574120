#pragma once

#include <numbers>

#include "backend/cpu/simd/elements.h"
#include "core/problems/attention.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Scores are kept in powers of two.
inline constexpr float kLog2E = std::numbers::log2e_v<float>;

// Arithmetic here takes a subnormal for zero.
HWY_INLINE auto IsZeroInBits(Floats values) {
  return hn::RebindMask(FloatTag(), hn::ShiftLeft<1>(BitsOf(values)) == hn::Zero(WordTag()));
}

inline float HiddenUpTo(const TokenMask& mask) {
  return mask.meaning == TokenMask::Meaning::kBias ? -kInfinity : TokenMask::kHiddenBias;
}

// What the token mask adds to the scores of `count` keys from element `offset`: -infinity where it hides them, and 0
// past `count`. The keys lie in one of the mask's groups.
HWY_INLINE Floats LoadMaskBias(const TokenMask& mask, int64_t offset, int64_t count) {
  const Floats values = WithElement(mask.type, [&]<class T>(T) FOOTHILL_INLINE_LAMBDA {
    return LoadSome(reinterpret_cast<const T*>(mask.values.data) + offset, mask.values.feature_stride, count);
  });
  const Floats hidden = Splat(-kInfinity);
  if (mask.meaning == TokenMask::Meaning::kFlag) return hn::IfThenZeroElse(IsZeroInBits(values), hidden);
  const Floats limit = Splat(HiddenUpTo(mask));
  // The lowest finite bias must stay finite in the new unit.
  const Floats lowest = Splat(std::numeric_limits<float>::lowest() / 2);
  return hn::IfThenElse(values <= limit, hidden, hn::IfThenElse(values < lowest, lowest, values) * Splat(kLog2E));
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
