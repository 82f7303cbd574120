#pragma once

#include <optional>

#include "core/tensor_view.h"

namespace foothill {

struct JoinedAxis {
  int64_t count = 1;
  int64_t stride = 0;
};

// The axes from `first` to before `end` as one, if their strides allow.
inline std::optional<JoinedAxis> JoinAxes(const TensorView& view, int64_t first, int64_t end) {
  JoinedAxis joined;
  for (int64_t axis = end - 1; axis >= first; --axis) {
    if (view.shape[axis] == 1) continue;
    if (joined.count == 1) joined.stride = view.strides[axis];
    if (view.strides[axis] != joined.stride * joined.count) return std::nullopt;
    joined.count *= view.shape[axis];
  }
  return joined;
}

}  // namespace foothill
