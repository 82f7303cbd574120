#include "backend/cuda/rows/launches.h"
#include "backend/cuda/rows/row_runs.cuh"
#include "backend/elementwise/activations.h"

namespace foothill::cuda {
namespace {

FOOTHILL_DEVICE float Activated(GateActivation activation, float gate) {
  if (activation == GateActivation::kSilu) return functors::Silu::Apply<ThreadMath>(gate);
  if (activation == GateActivation::kGelu) return functors::GeluErf::Apply<ThreadMath>(gate);
  return functors::GeluTanh::Apply<ThreadMath>(gate);
}

__global__ void GateRuns(const __grid_constant__ GateProblem problem) {
  const Rows& rows = problem.rows;
  ForEachRun<kRowRun>(rows.count(), rows.length(), [&](int64_t row, int64_t column) {
    const auto row_of = [&](const RowOperand& operand) { return OperandRow<float>(rows, operand, row); };
    Floats gates = row_of(problem.gate).Read(column);
    Floats values = row_of(problem.value).Read(column);
    ForEachInRun(kRowRun, [&](int index) {
      gates.elements[index] = Activated(problem.activation, gates.elements[index]);
      values.elements[index] *= gates.elements[index];
    });
    row_of(problem.output).Write(values, column);
    if (problem.activated.data != nullptr) row_of(problem.activated).Write(gates, column);
  });
}

// A thread for each pair.
__global__ void RotatePairs(const __grid_constant__ RotaryProblem problem) {
  const Rows& rows = problem.rows;
  const int64_t half = rows.length() / 2;
  ForEachRun<1>(rows.count(), half, [&](int64_t row, int64_t pair) {
    const auto places = [&](const RowOperand& operand, bool neighbours) {
      const int64_t stride = operand.strides[rows.along.first];
      const int64_t first = rows.StartOf(operand, row) + (neighbours ? 2 * pair : pair) * stride;
      return std::array{first, first + (neighbours ? 1 : half) * stride};
    };
    const auto read = [&](const RowOperand& operand, bool neighbours) {
      const auto [a, b] = places(operand, neighbours);
      return std::array{LoadFloat(operand.data, a, operand.type), LoadFloat(operand.data, b, operand.type)};
    };
    const bool neighbours = problem.pairing == Pairing::kNeighbours;
    const auto x = read(problem.input, problem.pairing != Pairing::kHalves);
    const auto cos = read(problem.cos, neighbours);
    const auto sin = read(problem.sin, neighbours);
    const auto to = places(problem.output, neighbours);
    StoreValue(x[0] * cos[0] - x[1] * sin[0], problem.output, to[0]);
    StoreValue(x[1] * cos[1] + x[0] * sin[1], problem.output, to[1]);
  });
}

}  // namespace

void RunGate(const GateProblem& problem, const GpuStream& stream) {
  Check(Launch(GateRuns, GridForRuns<kRowRun>(problem.rows.count(), problem.rows.length()), stream.handle, problem),
        "launch a gate");
}

void RunRotary(const RotaryProblem& problem, const GpuStream& stream) {
  const Rows& rows = problem.rows;
  RotaryProblem apart = problem;
  StreamBuffer copy;
  // In place, one thread's results would land on another's inputs.
  if (problem.pairing == Pairing::kNeighboursToHalves && problem.input.data == problem.output.data) {
    const int64_t last =
        rows.StartOf(problem.input, rows.count() - 1) + rows.OffsetOf(problem.input, rows.length() - 1);
    const size_t bytes = (last + 1) * SizeOf(problem.input.type);
    copy = AllocateOn(stream, bytes);
    Check(cudaMemcpyAsync(copy.get(), problem.input.data, bytes, cudaMemcpyDefault, stream.handle), "copy an input");
    apart.input.data = copy.get();
  }
  Check(Launch(RotatePairs, GridForRuns<1>(rows.count(), rows.length() / 2), stream.handle, apart),
        "launch a rotation");
}

}  // namespace foothill::cuda
