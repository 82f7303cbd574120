// One kernel for each type that is computed in. Each picks its functor and its element types at run time, by branches
// that all threads take alike, so that a functor adds only its own arithmetic.
#include "backend/cuda/elementwise/compute_elements.h"

#include "backend/cuda/elementwise/operand_runs.cuh"
#include "backend/cuda/elementwise/thread_math.cuh"
#include "backend/elementwise/dispatch.h"

namespace foothill::cuda {
namespace {

constexpr int kLoopInputs = ElementwiseProblem::kMostInputs;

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
  using Math = std::conditional_t<std::is_same_v<Value, float>, ThreadMath, IntegerMath>;
  ForEachRun<kLoopRun<Value>>(loop.elements / loop.counts[0], loop.counts[0], [&](int64_t row, int64_t column) {
    const int64_t count = loop.counts[0] - column;
    const RunOffsets offsets(loop, row, column);
    std::array<LoopRun<Value>, kLoopInputs> inputs{};
    FOOTHILL_UNROLLED
    for (int input = 0; input < kLoopInputs; ++input) {
      if (input < loop.input_count)
        ReadRun<Value>(loop, loop.inputs[input], offsets.inputs[input], count, inputs[input]);
    }
    LoopRun<Value> results{};
    WithFunctor<Value>(loop.functor, [&]<class Functor, size_t... kInput>(Functor, std::index_sequence<kInput...>) {
      FOOTHILL_UNROLLED
      for (int index = 0; index < kLoopRun<Value>; ++index) {
        results.elements[index] = Functor::template Apply<Math>(inputs[kInput].elements[index]...);
      }
    });
    WriteRun<Value>(results, loop, offsets.output, count);
  });
}

}  // namespace

cudaError_t LaunchElementwise(const ElementwiseLoop& loop, cudaStream_t stream) {
  return WithValueType(loop.promoted, [&]<class Value>(Value) {
    const Grid grid = GridForRuns<kLoopRun<Value>>(loop.elements / loop.counts[0], loop.counts[0]);
    return Launch(ComputeRuns<Value>, grid, stream, loop);
  });
}

}  // namespace foothill::cuda
