#pragma once

#include <cstdint>

#include "core/tensor_view.h"

namespace foothill::check {

// Holds all the bytes of some views, and maybe others: those from `begin` to `end` that are among the first `width` of
// each `pitch`. The pitch tells apart the columns of a matrix, or the tokens of a cache, whose extents all overlap.
struct Footprint {
  static Footprint Of(const TensorView& view);

  void Cover(const Footprint& other);
  bool Meets(const Footprint& other) const;

  uintptr_t begin = 0;
  uintptr_t end = 0;
  uintptr_t pitch = 0;  // 0 if there are no gaps
  uintptr_t width = 0;
};

}  // namespace foothill::check
