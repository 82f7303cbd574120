// What the masks and modifiers of core/problems/attention.h do to one score, for the forward and backward kernels.
// Scores are in powers of two: the natural ones times kLog2E. Every place named here lies inside its sequence.
#pragma once

#include "backend/cuda/tile/device.cuh"
#include "core/problems/attention.h"

namespace foothill::cuda {

FOOTHILL_DEVICE float FactorAt(const Factors& factors, int64_t index, float otherwise) {
  return factors.data != nullptr ? LoadFloat(factors.data, index, factors.type) : otherwise;
}

// A finite bias stays finite in the new unit.
FOOTHILL_DEVICE float InPowersOfTwo(float bias) {
  constexpr float kLowest = std::numeric_limits<float>::lowest() / 2;
  return bias == -kInfinity ? bias : Greatest(bias, kLowest) * kLog2E;
}

// What an element of a token mask or a bias adds to a score: -infinity where it hides the key.
FOOTHILL_DEVICE float MaskBias(const TokenMask& mask, uint32_t bits) {
  using Meaning = TokenMask::Meaning;
  const float value = FromBits(bits, mask.type);
  if (mask.meaning == Meaning::kFlag || mask.meaning == Meaning::kShowingFlag) {
    return (value == 0) == (mask.meaning == Meaning::kFlag) ? 0 : -kInfinity;
  }
  return mask.meaning == Meaning::kBiasOrHidden && value <= TokenMask::kHiddenBias ? -kInfinity : InPowersOfTwo(value);
}

FOOTHILL_DEVICE float MaskBiasAt(const TokenMask& mask, int sequence, int head, int query, int key) {
  return MaskBias(mask, LoadBits(mask.values.data, mask.Offset(sequence, head, query, key), mask.type));
}

// A choice and not a sum, so that a hidden key's NaN goes with it.
FOOTHILL_DEVICE float WithBias(float score, float bias) { return bias == -kInfinity ? bias : score + bias; }

FOOTHILL_DEVICE bool IsKept(const BlockMask& blocks, int sequence, int head, int row, int column) {
  const int64_t offset = blocks.kept.Offset(sequence, head, row);
  return blocks.kept.data[offset + column * blocks.kept.feature_stride] != std::byte{0};
}

// How many of a block's first keys the block mask and the key counts leave.
FOOTHILL_DEVICE int ShownKeys(const BlockMask& blocks, int sequence, int head, int row, int column) {
  const KeyCounts& counts = blocks.key_counts;
  auto shown = static_cast<int>(blocks.keys);
  if (counts.present()) {
    const int64_t offset = sequence * counts.sequence_stride + column * counts.block_stride;
    shown = Least(Greatest(reinterpret_cast<const int32_t*>(counts.data)[offset], 0), shown);
  }
  return IsKept(blocks, sequence, head, row, column) ? shown : 0;
}

// A block's flags by [query in block, key in block], or null if it has none.
FOOTHILL_DEVICE const std::byte* PatternOf(const BlockMask& blocks, int sequence, int head, int row, int column) {
  const BlockPatterns& patterns = blocks.patterns;
  if (!patterns.present()) return nullptr;
  const int64_t offset = patterns.ids.Offset(sequence, head, row) + column * patterns.ids.feature_stride;
  const int id = reinterpret_cast<const int32_t*>(patterns.ids.data)[offset];
  return id >= 0 && id < patterns.count ? patterns.flags + id * blocks.queries * blocks.keys : nullptr;
}

// For a block mask that is present, with its key counts and patterns.
FOOTHILL_DEVICE bool BlocksShow(const BlockMask& blocks, int sequence, int head, int query, int key) {
  const auto height = static_cast<int>(blocks.queries);
  const auto width = static_cast<int>(blocks.keys);
  if (key % width >= ShownKeys(blocks, sequence, head, query / height, key / width)) return false;
  const std::byte* const pattern = PatternOf(blocks, sequence, head, query / height, key / width);
  return pattern == nullptr || pattern[query % height * blocks.keys + key % width] != std::byte{0};
}

// tanh(x), given 2x in powers of two. Its error, about 2^-22, does not shrink with x, so a large cap magnifies it.
FOOTHILL_DEVICE float TanhOfExp(float power) { return 1 - __fdividef(2, ptx::Exp2(power) + 1); }

// Unless kExact, which float32 needs, it is good to 18 bits. The hardware's own has 11, too few under a cap of 50.
template <bool kExact>
FOOTHILL_DEVICE float Tanh(float x) {
  if constexpr (kExact) return tanhf(x);
  const float near_zero = fmaf(x * x, x * (-1.0F / 3), x);
  const float elsewhere = TanhOfExp(x * (2 * kLog2E));
  return fabsf(x) < 1.0F / 16 ? near_zero : elsewhere;
}

// ALiBi adds this times |origin - key|, or times its root for kSqrt. The origin is the band's diagonal for kAbsolute,
// and otherwise the query.
FOOTHILL_DEVICE float SlopeOf(const PositionBias& alibi, int sequence, int head) {
  using Distance = PositionBias::Distance;
  if (alibi.distance == Distance::kNone) return 0;
  const bool falls = alibi.distance == Distance::kNegated || alibi.distance == Distance::kAbsolute;
  return FactorAt(alibi.slopes, sequence * alibi.sequence_stride + head, 0) * (falls ? -kLog2E : kLog2E);
}

// For dropout that is present. Dropout::Row and Dropout::Keeps go on from here.
FOOTHILL_DEVICE uint64_t DropoutPlane(const Dropout& dropout, int sequence, int head) {
  return Dropout::PlaneKey(*reinterpret_cast<const uint64_t*>(dropout.seed), sequence, head);
}

// Zeroes what dropout drops of an even key's weight and the next key's. The scale is left to the caller.
FOOTHILL_DEVICE void DropPair(const Dropout& dropout, DropoutRow row, int even_key, float& even, float& odd) {
  const uint32_t bits = row.Bits(static_cast<uint32_t>(even_key) / 2);
  even = bits % Dropout::kOutcomes >= dropout.threshold ? even : 0;
  odd = bits / Dropout::kOutcomes >= dropout.threshold ? odd : 0;
}

}  // namespace foothill::cuda
