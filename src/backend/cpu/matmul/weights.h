// Reading a product's weights and their scales where they lie.
#pragma once

#include "backend/cpu/matmul/matmul.h"
#include "backend/cpu/simd/elements.h"
#include "core/arithmetic.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Two signed weights, the first in the low half.
enum class Nibbles : uint8_t {};

template <class T>
inline constexpr int kWeightBits = std::is_same_v<T, Nibbles> ? 4 : 8 * sizeof(T);

template <class T>
inline constexpr bool kQuantised = kWeightBits<T> <= 8;

// The address may lie past the tensor.
template <int kLocality = 3>
HWY_INLINE void FetchAhead(const std::byte* from, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + bytes), 0, kLocality);
}

// Into the second-level cache.
HWY_INLINE void FetchRun(const std::byte* from, int64_t bytes) {
  const auto skew = static_cast<int64_t>(reinterpret_cast<uintptr_t>(from) % 64);
  for (int64_t line = -skew; line < bytes; line += 64) FetchAhead<2>(from, line);
}

// 2 * kLanes neighbouring quantised weights.
template <class T>
HWY_INLINE std::array<Ints, 2> LoadStoredPair(const std::byte* from) {
  std::array<Ints, 2> pair;
  FOOTHILL_UNROLL
  for (int half = 0; half < 2; ++half) {
    if constexpr (kWeightBits<T> == 8) {
      const auto* bytes = reinterpret_cast<const int8_t*>(from) + half * kLanes;
      pair[half] = hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<int8_t, FloatTag>(), bytes));
    } else {
      // Each lane takes its nibble's byte, and moves the nibble to its top.
      static constexpr auto kMoves = [] {
        std::array<std::array<uint32_t, 2 * kLanes>, 2> moves{};
        for (int lane = 0; lane < 2 * kLanes; ++lane) {
          moves[0][lane] = lane / 2;
          moves[1][lane] = 28 - lane % 2 * 4;
        }
        return moves;
      }();
      const Words bytes =
          hn::TableLookupLanes(LoadBits(from), hn::SetTableIndices(WordTag(), &kMoves[0][half * kLanes]));
      pair[half] = hn::ShiftRight<28>(hn::BitCast(IntTag(), bytes << hn::LoadU(WordTag(), &kMoves[1][half * kLanes])));
    }
  }
  return pair;
}

// Floats of any type that lie `stride` apart, to float32. `to` has room for a whole number of vectors.
HWY_NOINLINE inline void WidenRun(DType type, const std::byte* from, int64_t stride, int64_t count, float* to) {
  WithFloatElement(type, [&]<class T>(T) {
    const T* run = reinterpret_cast<const T*>(from);
    if (stride == 0) {
      const Floats value = Splat(hn::GetLane(LoadSome(run, 0, 1)));
      for (int64_t first = 0; first < count; first += kLanes) Store(value, to + first);
      return;
    }
    ForEachVector(count, [&](int64_t first, int64_t some) FOOTHILL_INLINE_LAMBDA {
      Store(LoadSome(run + first * stride, stride, some), to + first);
    });
  });
}

// Of weights' scales or offsets.
inline const std::byte* ScaleAt(const TensorView& view, int64_t group, int64_t column) {
  return view.data + (group * view.strides[0] + column * view.strides[1]) * (IsHalf(view.type) ? 2 : 4);
}

// One group's scales for some columns, and each offset times its scale: a weight is stored * scale + shift.
inline void WidenGroupScales(const WeightScales& scales, int64_t depth, int64_t first_column, int64_t columns,
                             float* scale, float* shift) {
  const auto widen = [&](const TensorView& view, float* to) {
    WidenRun(view.type, ScaleAt(view, depth / scales.group, first_column), view.strides[1], columns, to);
  };
  widen(scales.scale, scale);
  if (scales.offset) widen(*scales.offset, shift);
  for (int64_t column = 0; column < columns; column += kLanes) {
    Store(scales.offset ? Load(shift + column) * Load(scale + column) : Zeros(), shift + column);
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
