// Tensor maps through which the copy engine moves runs of tokens, and stops at any token that a kernel names.
//
// Tokens take two axes of the same stride: a window of rows, and where that window ends. A box that starts
// `rows - count` into the window has all but `count` of its rows outside the map. So the next sequence never enters
// shared memory, and stores need no code for a tail. The map's base lies one window before the tensor, where nothing
// is ever touched.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "core/problems/attention.h"

namespace foothill::cuda {

struct TokenMap {
  CUtensorMap map;  // [sequence, head, end of the window, row in the window, feature]
  // 0 for an axis of stride 0, which has one place in the map, and otherwise 1.
  int sequence_step;
  int head_step;
};

// Of a view of 16-bit features, whose rows are aligned to 16 bytes.
struct ViewShape {
  int64_t sequences;
  int64_t heads;
  int64_t tokens;
  int64_t features;
};

bool CanMapTokens(const HeadsView& view, const ViewShape& shape);
TokenMap MapTokens(const HeadsView& view, const ViewShape& shape, int window_rows);

}  // namespace foothill::cuda
