#include "backend/cuda/kernels/elementwise.h"

#include <cstring>
#include <type_traits>

#include "backend/cuda/kernels/runs.cuh"

namespace foothill::cuda {
namespace {

struct Upload {
  uint32_t* to;
  int count;
  std::array<uint32_t, 1000> words;  // within 4 KiB of parameters
};

__global__ void StoreUpload(const __grid_constant__ Upload upload) {
  for (int index = Thread(); index < upload.count; index += kRunThreads) upload.to[index] = upload.words[index];
}

__global__ void ConvertRuns(const __grid_constant__ Conversion conversion) {
  ForEachRun<8>(1, conversion.count, [&](int64_t /*row*/, int64_t first) {
    const int64_t count = conversion.count - first;
    StoreFloats(LoadFloats(conversion.from, first, conversion.from_type, count), conversion.to, first,
                conversion.to_type, count);
  });
}

FOOTHILL_DEVICE void AddBias(Floats& floats, const BiasRows& bias, int64_t batch, int64_t column, int64_t count) {
  if (bias.data == nullptr) return;
  FOOTHILL_UNROLLED
  for (int index = 0; index < 8; ++index) {
    const int64_t offset = batch * bias.batch_stride + (column + index) * bias.column_stride;
    if (index < count) floats.elements[index] += LoadFloat(bias.data, offset, bias.type);
  }
}

FOOTHILL_DEVICE float Activate(Activation activation, float z) {
  constexpr float kGeluFactor = 1.5957691216F;  // 2 sqrt(2 / pi)
  if (activation == Activation::kNone) return z;
  if (activation == Activation::kRelu) return z < 0 ? 0 : z;
  float gate = z;
  if (activation == Activation::kGelu) gate = kGeluFactor * (z + 0.044715F * z * z * z);
  if (activation == Activation::kFastGelu) gate = 1.702F * z;
  return z == -kInfinity ? 0 : __fdividef(z, 1 + ptx::Exp2(-kLog2E * gate));
}

__global__ void FinishProducts(const __grid_constant__ Epilogue epilogue) {
  const auto& shape = epilogue.shape;
  ForEachRun<8>(shape[0] * shape[1] * shape[2] * shape[3], shape[4], [&](int64_t row, int64_t column) {
    // A matmul has fewer than 2^31 rows, and 32-bit division is several times faster.
    std::array<uint32_t, 4> place;
    auto rest = static_cast<uint32_t>(row);
    FOOTHILL_UNROLLED
    for (int axis = 3; axis >= 0; --axis) {
      place[axis] = rest % static_cast<uint32_t>(shape[axis]);
      rest /= static_cast<uint32_t>(shape[axis]);
    }
    const int64_t count = shape[4] - column;
    Floats z = Floats::Load(epilogue.products + row * shape[4] + column, count);
    const auto store = [&](const Epilogue::Output& to) {
      int64_t offset = column * to.strides[4];
      FOOTHILL_UNROLLED
      for (int axis = 0; axis < 4; ++axis) offset += place[axis] * to.strides[axis];
      StoreFloats(z, to.data, offset, epilogue.type, count, to.strides[4]);
    };
    AddBias(z, epilogue.bias, place[0], column, count);
    if (epilogue.preactivation.data != nullptr) store(epilogue.preactivation);
    FOOTHILL_UNROLLED
    for (float& value : z.elements) value = Activate(epilogue.activation, value);
    store(epilogue.output);
  });
}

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

cudaError_t LaunchUpload(std::byte* to, std::span<const std::byte> from, cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  Upload upload{};
  for (size_t first = 0; first < from.size() && status == cudaSuccess; first += sizeof(upload.words)) {
    const size_t bytes = std::min(sizeof(upload.words), from.size() - first);
    upload.to = reinterpret_cast<uint32_t*>(to + first);
    upload.count = static_cast<int>(bytes / sizeof(uint32_t));
    std::memcpy(upload.words.data(), &from[first], bytes);
    status = Launch(StoreUpload, {1, kRunThreads}, stream, upload);
  }
  return status;
}

cudaError_t LaunchConversion(const Conversion& conversion, cudaStream_t stream) {
  return Launch(ConvertRuns, GridForRuns<8>(1, conversion.count), stream, conversion);
}

cudaError_t LaunchEpilogue(const Epilogue& epilogue, cudaStream_t stream) {
  const auto& shape = epilogue.shape;
  return Launch(FinishProducts, GridForRuns<8>(shape[0] * shape[1] * shape[2] * shape[3], shape[4]), stream, epilogue);
}

cudaError_t LaunchReduction(const Reduction& reduction, cudaStream_t stream) {
  const auto& shape = reduction.shape;
  return Launch(ReduceKernel(reduction.type), GridForRuns<8>(shape[0] * shape[1], shape[2]), stream, reduction);
}

}  // namespace foothill::cuda
