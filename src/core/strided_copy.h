// A copy between two views, reduced to the fewest axes. Every backend's copy kernel starts from this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/export.h"
#include "core/tensor_view.h"

namespace foothill {

// Strides are in bytes.
struct CopyAxis {
  int64_t count = 1;
  int64_t to_stride = 0;    // never negative
  int64_t from_stride = 0;  // of any sign
};

struct StridedCopy {
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  int64_t element_bytes = 0;
  // By falling to_stride, each with a count of at least 2, so there are at most 48. None for a single element.
  std::vector<CopyAxis> axes;
};

// For views that are not empty, and have one shape and one element size. Sorts the axes, and merges those that are
// one run on both sides. Neighbouring elements become one wider element, of up to `widest_element` bytes (a power of
// two), where that leaves it aligned to its size everywhere.
FOOTHILL_PRIVATE StridedCopy MergeAxes(const TensorView& to, const TensorView& from, int64_t widest_element);

// Whether the views' extents meet. If so, a copy between them must pass through a buffer.
FOOTHILL_PRIVATE bool ExtentsOverlap(const TensorView& first, const TensorView& second);

}  // namespace foothill
