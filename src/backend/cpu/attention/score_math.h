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

// cap * tanh(x) - offset. The tanh is x (kWhole + kShare P(x^2) / Q(x^2)), a minimax fit up to where it reaches 1, and
// both polynomials are monic, which saves multiplications. Its error is relative, so a large cap loses nothing: 2e-6 on
// a target with bfloat16 cells, and that of float32's rounding on the others.
HWY_INLINE Floats Capped(Floats x, Floats cap, Floats offset = Zeros()) {
#if FOOTHILL_CELL_DEPTH == 2
  constexpr float kReachesOne = 7.034F;
  constexpr float kWhole = 0.0278115126F;
  constexpr float kShare = 11.8246685F;
  constexpr std::array kAbove = {64.6591904F, 568.353861F};
  constexpr std::array kBelow = {146.442142F, 3156.61172F, 6912.8529F};
#else
  constexpr float kReachesOne = 8.6622F;
  constexpr float kWhole = 0.0175394253F;
  constexpr float kShare = 18.865972F;
  constexpr std::array kAbove = {199.807802F, 8170.10995F, 63725.5571F};
  constexpr std::array kBelow = {410.403671F, 31858.6065F, 572073.386F, 1223707.71F};
#endif
  x = NoMoreThan(Splat(kReachesOne), NoLessThan(Splat(-kReachesOne), x));
  const auto monic = [square = x * x]<size_t kTerms>(const std::array<float, kTerms>& terms) FOOTHILL_INLINE_LAMBDA {
    Floats sum = square + Splat(terms[0]);
    FOOTHILL_UNROLL
    for (size_t term = 1; term < kTerms; ++term) sum = hn::MulAdd(sum, square, Splat(terms[term]));
    return sum;
  };
  return hn::MulSub(x, hn::MulAdd(monic(kAbove) / monic(kBelow), cap * Splat(kShare), cap * Splat(kWhole)), offset);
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
