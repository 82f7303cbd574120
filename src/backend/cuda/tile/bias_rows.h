#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/tensor_view.h"

namespace foothill::cuda {

// [batch, columns], or none. Strides count elements.
struct BiasRows {
  const std::byte* data = nullptr;
  DType type = DType::kFloat32;
  int64_t batch_stride = 0;
  int64_t column_stride = 0;
};

inline BiasRows BiasRowsOf(const std::optional<TensorView>& bias) {
  return bias ? BiasRows{bias->data, bias->type, bias->strides[0], bias->strides[1]} : BiasRows{};
}

}  // namespace foothill::cuda
