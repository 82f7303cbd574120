// A hidden key has weight 0, and 0 times NaN or infinity is NaN. So a step that hides keys first looks at its values,
// and goes key by key if one is not finite.
#pragma once

#include <bit>

#include "backend/cpu/attention/scores.h"

namespace foothill::cpu::FOOTHILL_TARGET {

inline bool AllFinite(const SourceRows& source) {
  if (source.type == DType::kInt8) return true;
  return WithFloatElement(source.type, [&]<class T>(T) {
    Words poison = hn::Zero(WordTag());
    for (const std::byte* start : source.starts) {
      ForEachVector(source.length, [&](int64_t first, int64_t count) FOOTHILL_INLINE_LAMBDA {
        const Floats values = LoadSome(reinterpret_cast<const T*>(start) + first * source.stride, source.stride, count);
        poison = poison | BitsOf(values - values);  // NOLINT(misc-redundant-expression): 0 if finite, else NaN
      });
    }
    return hn::AllTrue(WordTag(), poison == hn::Zero(WordTag()));
  });
}

// Of a thin task's, whose lines lie end to end. A bias seldom hides anything, and this costs less than AllFinite.
inline bool AnyWeightIsZero(const Scores& weights) {
  const hn::Repartition<CellPart, FloatTag> parts;
  for (int64_t line = 0; line < CeilDiv(weights.lines(), kCellDepth); ++line) {
    if (!hn::AllFalse(parts, hn::BitCast(parts, Load(weights.data + line * kLanes)) == hn::Zero(parts))) return true;
  }
  return false;
}

// sums[row] = sums[row] * rescale + the values, weighted by the cells that the softmax left in `weights`.
inline void AddValuesKeyByKey(TaskRows& rows, const Scores& weights, float* sums, int64_t pitch) {
  const SourceRows values = rows.Values(weights.keys);
  const int64_t per_line = weights.keys_per_line();
  WithFloatElement(values.type, [&]<class T>(T) {
    for (int64_t row = 0; row < weights.rows; ++row, sums += pitch) {
      for (int64_t first = 0; first < values.length; first += kLanes) {
        Floats sum = Load(sums + first) * Splat(rows.rescale[weights.first_row + row]);
        for (int64_t key = 0; key < weights.keys.size(); ++key) {
          const int64_t line = key / per_line;
          float weight = weights.At(row, line / kCellDepth * per_line + key % per_line);
          if constexpr (kCellDepth == 2) {
            weight = op::detail::FromBfloatBits(std::bit_cast<std::array<uint16_t, 2>>(weight)[line % 2]);
          }
          if (weight == 0) continue;
          const T* from = reinterpret_cast<const T*>(values.starts[key]) + first * values.stride;
          sum = hn::MulAdd(Splat(weight), LoadSome(from, values.stride, values.length - first), sum);
        }
        Store(sum, sums + first);
      }
    }
  });
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
