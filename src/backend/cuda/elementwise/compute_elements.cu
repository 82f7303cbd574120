// One kernel for floats and one for integers. Each picks its functor and its element types at run time, by branches
// that all threads take alike, so that an operator adds only its own arithmetic.
#include "backend/cuda/elementwise/compute_elements.h"

#include "backend/cuda/tile/runs.cuh"
#include "backend/elementwise/dispatch.h"

namespace foothill::cuda {
namespace {

// The Math of backend/elementwise/functors.h.
struct ThreadMath {
  static FOOTHILL_DEVICE float Constant(float value) { return value; }
  static FOOTHILL_DEVICE float Exp(float x) { return expf(x); }
};

constexpr int kLoopRun = 8;
constexpr int kLoopInputs = ElementwiseProblem::kMostInputs;
using Integers = Run<Integer, kLoopRun>;

template <class T>
FOOTHILL_DEVICE Run<T, kLoopRun> LoadStrided(const LoopOperand& operand, int64_t offset, int64_t count) {
  const T* from = reinterpret_cast<const T*>(operand.data) + offset;
  const int64_t stride = operand.strides[0];
  if (stride == 1) return Run<T, kLoopRun>::Load(from, count);
  Run<T, kLoopRun> run;
  FOOTHILL_UNROLLED
  for (int index = 0; index < kLoopRun; ++index) run.elements[index] = index < count ? from[index * stride] : T{};
  return run;
}

template <class From, class To, class Convert>
FOOTHILL_DEVICE void ConvertEach(const Run<From, kLoopRun>& from, Run<To, kLoopRun>& to, const Convert& convert) {
  FOOTHILL_UNROLLED
  for (int index = 0; index < kLoopRun; ++index) to.elements[index] = convert(from.elements[index]);
}

FOOTHILL_DEVICE void ToFloats(const Integers& integers, Floats& to) {
  ConvertEach(integers, to, [](Integer integer) { return static_cast<float>(integer.value); });
}

FOOTHILL_DEVICE void ReadRun(const LoopOperand& operand, int64_t offset, int64_t count, Integers& to) {
  if (operand.data == nullptr) return ConvertEach(Integers{}, to, [&](Integer) { return Integer{operand.integer}; });
  WithIntegerElement(operand.type, [&]<class T>(T) {
    ConvertEach(LoadStrided<T>(operand, offset, count), to, [](T element) { return ToInteger(element); });
  });
}

FOOTHILL_DEVICE void ReadRun(const LoopOperand& operand, int64_t offset, int64_t count, Floats& to) {
  if (operand.data == nullptr) {
    ConvertEach(Floats{}, to, [&](float) { return operand.real; });
  } else if (operand.type == DType::kFloat32) {
    to = LoadStrided<float>(operand, offset, count);
  } else if (IsHalf(operand.type)) {
    ConvertEach(LoadStrided<uint16_t>(operand, offset, count), to,
                [&](uint16_t bits) { return FromBits(bits, operand.type); });
  } else {
    Integers integers;
    ReadRun(operand, offset, count, integers);
    ToFloats(integers, to);
  }
}

FOOTHILL_DEVICE void WriteRun(const Floats& results, const ElementwiseLoop& loop, int64_t offset, int64_t count) {
  StoreFloats(results, loop.output.data, offset, loop.output.type, count, loop.output.strides[0]);
}

FOOTHILL_DEVICE void WriteRun(Integers results, const ElementwiseLoop& loop, int64_t offset, int64_t count) {
  const LoopOperand& output = loop.output;
  WrapInto(loop.promoted, results.elements.data(), kLoopRun);
  if (IsFloat(output.type)) {
    Floats floats;
    ToFloats(results, floats);
    return WriteRun(floats, loop, offset, count);
  }
  WithIntegerElement(output.type, [&]<class T>(T) {
    Run<T, kLoopRun> run;
    ConvertEach(results, run, [](Integer integer) { return FromInteger<T>(integer); });
    run.Store(reinterpret_cast<T*>(output.data) + offset, count, output.strides[0]);
  });
}

// In elements.
struct RunOffsets {
  int64_t output = 0;
  std::array<int64_t, kLoopInputs> inputs{};

  FOOTHILL_DEVICE RunOffsets(const ElementwiseLoop& loop, int64_t row, int64_t column) {
    Advance(loop, 0, column);
    for (int axis = 1; axis < loop.rank; ++axis) {
      const int64_t outer = axis + 1 < loop.rank ? row / loop.counts[axis] : 0;
      Advance(loop, axis, row - outer * loop.counts[axis]);
      row = outer;
    }
  }

  FOOTHILL_DEVICE void Advance(const ElementwiseLoop& loop, int axis, int64_t steps) {
    output += steps * loop.output.strides[axis];
    FOOTHILL_UNROLLED
    for (int input = 0; input < kLoopInputs; ++input) inputs[input] += steps * loop.inputs[input].strides[axis];
  }
};

// A thread reads its run before it writes it, so the output may be an input.
template <class Value>
__global__ void ComputeRuns(const __grid_constant__ ElementwiseLoop loop) {
  ForEachRun<kLoopRun>(loop.elements / loop.counts[0], loop.counts[0], [&](int64_t row, int64_t column) {
    const int64_t count = loop.counts[0] - column;
    const RunOffsets offsets(loop, row, column);
    std::array<Run<Value, kLoopRun>, kLoopInputs> inputs{};
    FOOTHILL_UNROLLED
    for (int input = 0; input < kLoopInputs; ++input) {
      if (input < loop.input_count) ReadRun(loop.inputs[input], offsets.inputs[input], count, inputs[input]);
    }
    Run<Value, kLoopRun> results{};
    WithFunctor<Value>(loop.op, [&]<class Functor, size_t... kInput>(Functor, std::index_sequence<kInput...>) {
      FOOTHILL_UNROLLED
      for (int index = 0; index < kLoopRun; ++index) {
        results.elements[index] = Functor::template Apply<ThreadMath>(inputs[kInput].elements[index]...);
      }
    });
    WriteRun(results, loop, offsets.output, count);
  });
}

}  // namespace

cudaError_t LaunchElementwise(const ElementwiseLoop& loop, cudaStream_t stream) {
  return Launch(IsFloat(loop.promoted) ? ComputeRuns<float> : ComputeRuns<Integer>,
                GridForRuns<kLoopRun>(loop.elements / loop.counts[0], loop.counts[0]), stream, loop);
}

}  // namespace foothill::cuda
