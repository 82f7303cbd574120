// A run is some elements of a tensor that lie a fixed stride apart. These convert one to or from dense Values: floats,
// doubles or Integers. On that side they may touch up to a whole vector more.
#pragma once

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/cpu/simd/elements.h"
#include "backend/elementwise/conversions.h"
#include "core/scalar_value.h"

namespace foothill::cpu::FOOTHILL_TARGET {

template <class Value>
using RunReader = void (*)(const void* from, int64_t stride, int64_t count, Value* to);
template <class Value>
using RunWriter = void (*)(const Value* from, int64_t count, void* to, int64_t stride);

// The compiler vectorises the first of these loops. Doubles are too rare to be worth that code.
template <class Value, class Body>
HWY_INLINE void ForEachStrided(int64_t count, int64_t stride, Body body) {
  if (stride == 1 && !std::is_same_v<Value, double>) {
    for (int64_t index = 0; index < count; ++index) body(index, index);
  } else {
    for (int64_t index = 0, at = 0; index < count; ++index, at += stride) body(index, at);
  }
}

template <class Value, class T>
void ReadPlainRun(const void* from, int64_t stride, int64_t count, Value* HWY_RESTRICT to) {
  ForEachStrided<Value>(
      count, stride, [=](int64_t index, int64_t at) { to[index] = Converted<Value>(static_cast<const T*>(from)[at]); });
}

template <class Value, class T>
void WritePlainRun(const Value* HWY_RESTRICT from, int64_t count, void* to, int64_t stride) {
  ForEachStrided<Value>(count, stride,
                        [=](int64_t index, int64_t at) { static_cast<T*>(to)[at] = Converted<T>(from[index]); });
}

template <class Value, class T>
void ReadFloatRun(const void* run, int64_t stride, int64_t count, Value* to) {
  const auto* from = static_cast<const T*>(run);
  const auto put = [to](Floats floats, int64_t index) FOOTHILL_INLINE_LAMBDA {
    if constexpr (std::is_same_v<Value, float>) {
      Store(floats, to + index);
    } else {
      std::array<float, kLanes> lanes;
      Store(floats, lanes.data());
      std::ranges::copy(lanes, to + index);
    }
  };
  int64_t index = 0;
  if (stride == 0) {
    for (const Floats repeated = Splat(hn::GetLane(LoadSome(from, 0, 1))); index < count; index += kLanes) {
      put(repeated, index);
    }
  } else if (stride == 1) {
    for (; index + kLanes <= count; index += kLanes) put(Load(from + index), index);
  }
  for (; index < count; index += kLanes) put(LoadSome(from + index * stride, stride, count - index), index);
}

template <class Value, class T>
void WriteFloatRun(const Value* from, int64_t count, void* run, int64_t stride) {
  auto* to = static_cast<T*>(run);
  int64_t index = 0;
  if constexpr (std::is_same_v<Value, float>) {
    for (; stride == 1 && index + kLanes <= count; index += kLanes) Store(Load(from + index), to + index);
  }
  for (; index < count; index += kLanes) {
    std::array<float, kLanes> lanes{};
    for (int64_t lane = 0; lane < std::min(kLanes, count - index); ++lane) {
      lanes[lane] = Converted<float>(from[index + lane]);
    }
    StoreSome(Load(lanes.data()), to + index * stride, stride, count - index);
  }
}

// No problem reads a float as an Integer, or a double as anything else.
template <class Value>
RunReader<Value> ReaderOf(DType type) {
  if constexpr (std::is_same_v<Value, double>) {
    if (type == DType::kFloat64) return ReadPlainRun<double, double>;
  }
  if constexpr (!std::is_same_v<Value, Integer>) {
    if (IsFloat(type)) return WithFloatElement(type, []<class T>(T) { return &ReadFloatRun<Value, T>; });
  }
  return WithIntegerElement(type, []<class T>(T) { return &ReadPlainRun<Value, T>; });
}

template <class Value>
RunWriter<Value> WriterOf(DType type) {
  if (type == DType::kFloat64) return WritePlainRun<Value, double>;
  if (IsFloat(type)) return WithFloatElement(type, []<class T>(T) { return &WriteFloatRun<Value, T>; });
  return WithIntegerElement(type, []<class T>(T) { return &WritePlainRun<Value, T>; });
}

inline constexpr int64_t kCacheLine = 64;

// Whole cache lines go past the caches, and so are not read first. Call hwy::FlushStream before telling other threads.
inline void StreamBytes(const void* bytes, int64_t count, std::byte* to) {
  const auto* from = static_cast<const std::byte*>(bytes);
  int64_t done = std::min(count, static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kCacheLine));
  if (done > 0) std::memcpy(to, from, done);
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint8_t> tag;
  for (const int64_t end = count - (count - done) % kCacheLine; done < end; done += hn::MaxLanes(tag)) {
    hn::Stream(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from + done)), tag,
               reinterpret_cast<uint8_t*>(to + done));
  }
#endif
  if (done < count) std::memcpy(to + done, from + done, count - done);
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
