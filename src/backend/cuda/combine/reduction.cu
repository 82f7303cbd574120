#include "backend/cuda/combine/reduction.h"

#include <type_traits>

#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {
namespace {

template <class T>
FOOTHILL_DEVICE T Combine(ReduceOp op, T left, T right) {
  if (op == ReduceOp::kMax || op == ReduceOp::kMin) {
    const bool right_wins = op == ReduceOp::kMax ? right > left : right < left;
    return right_wins || right != right ? right : left;  // NOLINT(misc-redundant-expression): NaN
  }
  if constexpr (std::is_integral_v<T>) {
    const auto a = static_cast<uint64_t>(left);   // NOLINT(bugprone-signed-char-misuse): only the low bits are kept
    const auto b = static_cast<uint64_t>(right);  // NOLINT(bugprone-signed-char-misuse)
    return static_cast<T>(op == ReduceOp::kSum ? a + b : a * b);
  } else {
    return op == ReduceOp::kSum ? left + right : left * right;
  }
}

// T is an integer type, or float for all three float types.
template <class T>
__global__ void ReduceRuns(const __grid_constant__ Reduction reduction) {
  const auto& shape = reduction.shape;
  ForEachRun<8>(shape[0] * shape[1], shape[2], [&](int64_t row, int64_t column) {
    const int64_t batch = row / shape[1];
    const int64_t count = shape[2] - column;
    const auto offset_in = [&](const Reduction::Rows& rows) {
      return batch * rows.batch_stride + (row - batch * shape[1]) * rows.row_stride + column;
    };
    const auto load = [&](int source) {
      constexpr int kNear = Reduction::kNearSources;
      const Reduction::Rows rows = source < kNear ? reduction.near[source] : reduction.far[source - kNear];
      if constexpr (std::is_integral_v<T>) {
        return Run<T, 8>::Load(reinterpret_cast<const T*>(rows.data) + offset_in(rows), count);
      } else {
        return LoadFloats(rows.data, offset_in(rows), reduction.type, count);
      }
    };
    Run<T, 8> result = load(0);
    FOOTHILL_ROLLED
    for (int source = 1; source < reduction.sources; ++source) {
      const Run<T, 8> next = load(source);
      FOOTHILL_UNROLLED
      for (int index = 0; index < 8; ++index) {
        result.elements[index] = Combine(reduction.op, result.elements[index], next.elements[index]);
      }
    }
    if constexpr (std::is_integral_v<T>) {
      result.Store(reinterpret_cast<T*>(reduction.output.data) + offset_in(reduction.output), count);
    } else {
      AddBias(result, reduction.bias, batch, column, count);
      StoreFloats(result, reduction.output.data, offset_in(reduction.output), reduction.type, count);
    }
  });
}

auto ReduceKernel(DType type) {
  switch (type) {
    case DType::kInt8: return ReduceRuns<int8_t>;
    case DType::kInt16: return ReduceRuns<int16_t>;
    case DType::kInt32: return ReduceRuns<int32_t>;
    case DType::kInt64: return ReduceRuns<int64_t>;
    default: return ReduceRuns<float>;
  }
}

}  // namespace

cudaError_t LaunchReduction(const Reduction& reduction, cudaStream_t stream) {
  const auto& shape = reduction.shape;
  return Launch(ReduceKernel(reduction.type), GridForRuns<8>(shape[0] * shape[1], shape[2]), stream, reduction);
}

}  // namespace foothill::cuda
