// A thread's run of an operand, to and from the Values that it computes in: floats, doubles or Integers.
#pragma once

#include "backend/cuda/tile/runs.cuh"
#include "backend/elementwise/conversions.h"
#include "core/elementwise_loop.h"

namespace foothill::cuda {

// An input takes eight registers.
template <class Value>
inline constexpr int kLoopRun = std::is_same_v<Value, float> ? 8 : 4;

template <class Value, class T = Value>
using LoopRun = Run<T, kLoopRun<Value>>;

template <class T, int kLength, class Element>
FOOTHILL_DEVICE void SetEach(Run<T, kLength>& run, const Element& element) {
  FOOTHILL_UNROLLED
  for (int index = 0; index < kLength; ++index) run.elements[index] = element(index);
}

template <class Value, class T, class Convert>
FOOTHILL_DEVICE void ReadElements(const LoopOperand& operand, int64_t offset, int64_t count, LoopRun<Value>& to,
                                  const Convert& convert) {
  const T* from = reinterpret_cast<const T*>(operand.data) + offset;
  const int64_t stride = operand.strides[0];
  LoopRun<Value, T> run;
  if (stride == 1) {
    run = LoopRun<Value, T>::Load(from, count);
  } else {
    SetEach(run, [&](int index) { return index < count ? from[index * stride] : T{}; });
  }
  SetEach(to, [&](int index) { return Converted<Value>(convert(run.elements[index])); });
}

template <class Value>
FOOTHILL_DEVICE void ReadRun(const ElementwiseLoop& loop, const LoopOperand& operand, int64_t offset, int64_t count,
                             LoopRun<Value>& to) {
  constexpr bool kIntegers = std::is_same_v<Value, Integer>;
  const auto read = [&]<class T>(T) {
    ReadElements<Value, T>(operand, offset, count, to, [](T element) { return element; });
  };
  if (operand.source == LoopOperand::Source::kScalar) {
    const Value scalar = kIntegers ? Converted<Value>(operand.integer) : Converted<Value>(operand.real);
    return SetEach(to, [&](int /*index*/) { return scalar; });
  }
  if constexpr (!std::is_same_v<Value, float>) {
    if (operand.source == LoopOperand::Source::kRamp) {
      return SetEach(to, [&](int index) { return Converted<Value>(offset + index * operand.strides[0]); });
    }
  }
  if constexpr (std::is_same_v<Value, double>) {
    if (operand.type == DType::kFloat64) return read(double());
  }
  if constexpr (!kIntegers) {
    if (operand.type == DType::kFloat32) return read(float());
    if (IsHalf(operand.type)) {
      return ReadElements<Value, uint16_t>(operand, offset, count, to,
                                           [&](uint16_t bits) { return FromBits(bits, operand.type); });
    }
  }
  WithIntegerElement(operand.type, read);
  if constexpr (kIntegers) WrapInto(loop.promoted, to.elements.data(), kLoopRun<Value>);
}

template <class Value>
FOOTHILL_DEVICE void WriteRun(LoopRun<Value> results, const ElementwiseLoop& loop, int64_t offset, int64_t count) {
  const LoopOperand& output = loop.output;
  if constexpr (std::is_same_v<Value, Integer>) WrapInto(loop.promoted, results.elements.data(), kLoopRun<Value>);
  const auto store = [&]<class T>(const LoopRun<Value, T>& run) {
    run.Store(reinterpret_cast<T*>(output.data) + offset, count, output.strides[0]);
  };
  const auto write = [&]<class T>(T) {
    LoopRun<Value, T> run;
    SetEach(run, [&](int index) { return Converted<T>(results.elements[index]); });
    store(run);
  };
  if (output.type == DType::kFloat32) return write(float());
  if (output.type == DType::kFloat64) return write(double());
  if (!IsHalf(output.type)) return WithIntegerElement(output.type, write);
  LoopRun<Value, uint16_t> halves;
  FOOTHILL_UNROLLED
  for (int index = 0; index < kLoopRun<Value>; index += 2) {
    const uint32_t pair =
        PackAs(output.type, Converted<float>(results.elements[index]), Converted<float>(results.elements[index + 1]));
    halves.elements[index] = static_cast<uint16_t>(pair);
    halves.elements[index + 1] = static_cast<uint16_t>(pair >> 16);
  }
  store(halves);
}

}  // namespace foothill::cuda
