// ALiBi, the soft cap and dropout, as both passes need them.
#pragma once

#include "backend/cpu/attention/mask_bias.h"
#include "backend/cpu/tile/cells.h"

namespace foothill::cpu::FOOTHILL_TARGET {

inline float FactorAt(const Factors& factors, int64_t index, float otherwise) {
  if (factors.data == nullptr) return otherwise;
  if (factors.type == DType::kFloat32) return reinterpret_cast<const float*>(factors.data)[index];
  return op::detail::FromHalfBits(reinterpret_cast<const uint16_t*>(factors.data)[index]);
}

// In powers of two, for a distance of i - j, its root or its size.
inline float SlopeOf(const PositionBias& bias, int64_t sequence, int64_t head) {
  const bool falls =
      bias.distance == PositionBias::Distance::kNegated || bias.distance == PositionBias::Distance::kAbsolute;
  return (falls ? -kLog2E : kLog2E) * FactorAt(bias.slopes, sequence * bias.sequence_stride + head, 0);
}

// x P(x^2) / Q(x^2), a minimax fit up to where it reaches 1. Its error is relative, so a large cap loses nothing: 2e-6
// on a target with bfloat16 cells, and that of float32's rounding on the others.
HWY_INLINE Floats CapTanh(Floats x) {
#if FOOTHILL_CELL_DEPTH == 2
  constexpr float kReachesOne = 7.034F;
  constexpr std::array kAbove = {4.02315991e-06F, 0.00229969395F, 0.123301284F, 1.0F};
  constexpr std::array kBelow = {0.000144658076F, 0.0211840385F, 0.456629378F, 1.0F};
#else
  constexpr float kReachesOne = 8.6622F;
  constexpr std::array kAbove = {1.43330186e-08F, 2.12993809e-05F, 0.00353707836F, 0.134158593F, 1.0F};
  constexpr std::array kBelow = {8.17188611e-07F, 0.000335377206F, 0.0260344904F, 0.467491856F, 1.0F};
#endif
  x = NoMoreThan(Splat(kReachesOne), NoLessThan(Splat(-kReachesOne), x));
  const Floats square = x * x;
  Floats above = Splat(kAbove[0]);
  Floats below = Splat(kBelow[0]);
  FOOTHILL_UNROLL
  for (size_t term = 1; term < kAbove.size(); ++term) {
    above = hn::MulAdd(above, square, Splat(kAbove[term]));
    below = hn::MulAdd(below, square, Splat(kBelow[term]));
  }
  return x * above / below;
}

// DropoutRow::Bits in each lane, where `counter` is start + pair * kPairStride.
HWY_INLINE Words DropoutBits(Words counter, Words whitening) {
  Words bits = (counter ^ hn::ShiftRight<16>(counter)) * hn::Set(WordTag(), DropoutRow::kFirstFactor);
  bits = (bits ^ hn::ShiftRight<15>(bits) ^ whitening) * hn::Set(WordTag(), DropoutRow::kSecondFactor);
  return bits ^ hn::ShiftRight<16>(bits);
}

// For 16 of those bits, alone in their lane.
HWY_INLINE hn::Mask<FloatTag> IsDropped(Words outcomes, uint32_t threshold) {
  return hn::RebindMask(FloatTag(),
                        hn::BitCast(IntTag(), outcomes) < hn::Set(IntTag(), static_cast<int32_t>(threshold)));
}

// Calls body(row, its key) for each of the group's rows.
template <class Body>
void ForEachDropoutRow(const Dropout& dropout, const QueryGroup& group, const Body& body) {
  uint64_t seed = 0;
  std::memcpy(&seed, dropout.seed, sizeof seed);
  for (int64_t head = 0; head < group.heads; ++head) {
    const uint64_t plane = Dropout::PlaneKey(seed, group.sequence, group.first_head + head);
    for (int64_t query = 0; query < group.queries; ++query) {
      body(query * group.heads + head, Dropout::Row(plane, group.first_query + query));
    }
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
