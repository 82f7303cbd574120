// From begin, end, strides and the five masks to a view of the input.
#pragma once

#include <cstdint>

#include "core/export.h"
#include "core/tensor_view.h"

namespace foothill {

// Bit i of a mask refers to entry i of the three lists, not to axis i.
struct SliceIndex {
  Dims begin;
  Dims end;
  Dims strides;
  int64_t begin_mask = 0;
  int64_t end_mask = 0;
  int64_t ellipsis_mask = 0;
  int64_t new_axis_mask = 0;
  int64_t shrink_mask = 0;
};

struct Slice {
  int64_t offset = 0;  // in elements, from the input's first
  Dims shape;
  Dims strides;
  Dims unshrunk_shape;  // with a 1 in place of each shrunk axis
};

// Refuses an index that no tensor could take.
FOOTHILL_PRIVATE void CheckSliceIndex(const SliceIndex& index);

// For an index that has passed that check. Refuses one that does not fit this tensor.
FOOTHILL_PRIVATE Slice SliceOf(const TensorView& self, const SliceIndex& index);

}  // namespace foothill
