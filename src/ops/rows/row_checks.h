// Checks that the operators on rows share.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/dtype_lists.h"
#include "core/tensor_view.h"

namespace foothill {

// A tensor, and the name of its parameter.
struct NamedView : TensorView {
  std::string_view name;
};

// Its type, and its rank.
void CheckRowTensor(const NamedView& tensor, std::span<const DType> types = kFloatTypes);

// `rule` says where the shape comes from.
void CheckRowOutput(const NamedView& output, const Dims& shape, std::string_view rule,
                    std::span<const DType> types = kFloatTypes);

// Negative dims count from the end. A tensor with no dims has the axis 0, as in PyTorch.
int64_t WrappedAxis(int64_t dim, std::string_view name, const NamedView& tensor);

}  // namespace foothill
