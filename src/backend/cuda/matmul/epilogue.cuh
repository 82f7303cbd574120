// From sums to outputs: bias, activation and rounding.
#pragma once

#include "backend/cuda/matmul/lines.cuh"

namespace foothill::cuda {

FOOTHILL_DEVICE float Activate(Activation activation, float z) {
  constexpr float kGeluFactor = 1.5957691216F;  // 2 sqrt(2 / pi)
  if (activation == Activation::kNone) return z;
  if (activation == Activation::kRelu) return z < 0 ? 0 : z;
  float gate = z;
  if (activation == Activation::kGelu) gate = kGeluFactor * (z + 0.044715F * z * z * z);
  if (activation == Activation::kFastGelu) gate = 1.702F * z;
  return z == -kInfinity ? 0 : __fdividef(z, 1 + ptx::Exp2(-kLog2E * gate));
}

FOOTHILL_DEVICE void StoreQuantised(const Epilogue& epilogue, const Floats& z, int64_t row, int64_t column,
                                    int64_t count) {
  const Floats scale = LoadRun(epilogue.scale, 0, column, count);
  const Floats offset = epilogue.offset.data != nullptr ? LoadRun(epilogue.offset, 0, column, count) : Floats{};
  Run<int8_t, 8> whole;
  FOOTHILL_UNROLLED
  for (int index = 0; index < 8; ++index) {
    const float value = z.elements[index] * scale.elements[index] + offset.elements[index];
    whole.elements[index] = static_cast<int8_t>(std::isnan(value) ? 0 : rintf(Least(Greatest(value, -128.0F), 127.0F)));
  }
  const Lines& to = epilogue.output;
  whole.Store(reinterpret_cast<int8_t*>(to.data) + StartOf(to, row) + column * to.stride, count, to.stride);
}

// For up to eight sums from this column on. The row counts through all batches.
FOOTHILL_DEVICE void Finish(const Epilogue& epilogue, Floats z, int64_t row, int64_t column, int64_t count) {
  const auto store = [&](const Lines& to) {
    StoreFloats(z, to.data, StartOf(to, row) + column * to.stride, to.type, count, to.stride);
  };
  if (epilogue.bias.data != nullptr) {
    const Floats bias = LoadRun(epilogue.bias, StartOf(epilogue.bias, row), column, count);
    FOOTHILL_UNROLLED
    for (int index = 0; index < 8; ++index) z.elements[index] += bias.elements[index];
  }
  if (epilogue.preactivation.data != nullptr) store(epilogue.preactivation);
  FOOTHILL_UNROLLED
  for (float& value : z.elements) value = Activate(epilogue.activation, value);
  epilogue.scale.data != nullptr ? StoreQuantised(epilogue, z, row, column, count) : store(epilogue.output);
}

}  // namespace foothill::cuda
