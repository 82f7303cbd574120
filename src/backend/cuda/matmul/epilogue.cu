#include "backend/cuda/matmul/epilogue.h"

#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {
namespace {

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

}  // namespace

cudaError_t LaunchEpilogue(const Epilogue& epilogue, cudaStream_t stream) {
  const auto& shape = epilogue.shape;
  return Launch(FinishProducts, GridForRuns<8>(shape[0] * shape[1] * shape[2] * shape[3], shape[4]), stream, epilogue);
}

}  // namespace foothill::cuda
