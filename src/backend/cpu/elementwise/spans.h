// A span is a few hundred consecutive elements of a loop. Each operand's is converted to or from a dense buffer, so
// that a functor is compiled for no element type and no layout.
#pragma once

#include <algorithm>
#include <array>

#include "backend/cpu/simd/elements.h"
#include "backend/elementwise/integers.h"
#include "core/elementwise_loop.h"

namespace foothill::cpu::FOOTHILL_TARGET {

class Span {
 public:
  static constexpr int64_t kLongest = 512;

  // A run starts anywhere in it, and moves whole vectors.
  template <class Value>
  using Buffer = std::array<Value, kLongest + kLanes>;

  Span(const ElementwiseLoop& loop, int64_t first, int64_t count) : loop_(loop), count_(count) {
    for (int axis = 0; axis + 1 < loop.rank; ++axis) {
      start_[axis] = first % loop.counts[axis];
      first /= loop.counts[axis];
    }
    start_[loop.rank - 1] = first;
  }

  int64_t count() const { return count_; }

  // The operand's own memory, if that is as good as a buffer. Otherwise null.
  template <class Value>
  Value* Direct(const LoopOperand& operand) const {
    const bool dense = operand.strides[0] == 1 && start_[0] + count_ <= loop_.counts[0] && count_ % kLanes == 0;
    if (!std::is_same_v<Value, float> || operand.type != DType::kFloat32 || !dense) return nullptr;
    return reinterpret_cast<Value*>(operand.data) + OffsetOf(operand, start_);
  }

  void Read(const LoopOperand& operand, float* to) const {
    if (!IsFloat(operand.type)) {
      return ReadIntegers(operand, to, [](Integer integer) { return static_cast<float>(integer.value); });
    }
    WithFloatElement(operand.type, [&]<class T>(T) {
      ForEachRun<T>(operand, [&](const T* from, int64_t stride, int64_t done, int64_t length) {
        if (stride == 0) {
          const Floats repeated = Splat(hn::GetLane(LoadSome(from, 0, 1)));
          for (int64_t index = 0; index < length; index += kLanes) Store(repeated, to + done + index);
          return;
        }
        for (int64_t index = 0; index < length; index += kLanes) {
          Store(LoadSome(from + index * stride, stride, length - index), to + done + index);
        }
      });
    });
  }

  void Read(const LoopOperand& operand, Integer* to) const {
    ReadIntegers(operand, to, [](Integer integer) { return integer; });
  }

  void Write(const float* from) const {
    WithFloatElement(loop_.output.type, [&]<class T>(T) {
      ForEachRun<T>(loop_.output, [&](T* to, int64_t stride, int64_t done, int64_t length) {
        for (int64_t index = 0; index < length; index += kLanes) {
          StoreSome(Load(from + done + index), to + index * stride, stride, length - index);
        }
      });
    });
  }

  void Write(Integer* from) const {
    const LoopOperand& output = loop_.output;
    if (output.type != loop_.promoted) WrapInto(loop_.promoted, from, count_);
    if (IsFloat(output.type)) {
      Buffer<float> floats{};
      for (int64_t index = 0; index < count_; ++index) floats[index] = static_cast<float>(from[index].value);
      return Write(floats.data());
    }
    WithIntegerElement(output.type, [&]<class T>(T) {
      ForEachRun<T>(output, [&](T* to, int64_t stride, int64_t done, int64_t length) {
        ForEachStrided(length, stride, [=](int64_t index, int64_t at) { to[at] = FromInteger<T>(from[done + index]); });
      });
    });
  }

 private:
  // The compiler vectorises the first of these loops.
  template <class Body>
  static HWY_INLINE void ForEachStrided(int64_t length, int64_t stride, Body body) {
    if (stride == 1) {
      for (int64_t index = 0; index < length; ++index) body(index, index);
    } else {
      for (int64_t index = 0; index < length; ++index) body(index, index * stride);
    }
  }

  int64_t OffsetOf(const LoopOperand& operand, const LoopAxes& place) const {
    int64_t offset = 0;
    for (int axis = 0; axis < loop_.rank; ++axis) offset += place[axis] * operand.strides[axis];
    return offset;
  }

  // Calls body(first element, stride, elements before it, length) for each of the span's runs along the innermost axis.
  template <class T, class Body>
  void ForEachRun(const LoopOperand& operand, const Body& body) const {
    LoopAxes place = start_;
    for (int64_t done = 0; done < count_;) {
      const int64_t length = std::min(loop_.counts[0] - place[0], count_ - done);
      body(reinterpret_cast<T*>(operand.data) + OffsetOf(operand, place), operand.strides[0], done, length);
      done += length;
      place[0] = 0;
      for (int axis = 1; axis < loop_.rank && ++place[axis] == loop_.counts[axis]; ++axis) place[axis] = 0;
    }
  }

  template <class Value, class Convert>
  void ReadIntegers(const LoopOperand& operand, Value* to, Convert convert) const {
    WithIntegerElement(operand.type, [&]<class T>(T) {
      ForEachRun<T>(operand, [&](const T* from, int64_t stride, int64_t done, int64_t length) {
        ForEachStrided(length, stride,
                       [=](int64_t index, int64_t at) { to[done + index] = convert(ToInteger(from[at])); });
      });
    });
  }

  const ElementwiseLoop& loop_;
  int64_t count_;
  LoopAxes start_{};
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
