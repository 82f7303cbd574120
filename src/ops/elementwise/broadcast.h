// PyTorch's broadcasting.
#pragma once

#include <string_view>

#include "core/tensor_view.h"

namespace foothill {

// Widens `shape`, which is that of the inputs before this one.
void BroadcastWith(const TensorView& tensor, std::string_view name, Dims& shape);

// For a tensor that broadcasts to `shape`.
void ExpandTo(const Dims& shape, TensorView& tensor);

}  // namespace foothill
