#pragma once

#include "backend/cpu/kernels/attention/task_rows.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Brings rows of keys or values into the second-level cache a few at a time, beside the arithmetic. The hardware
// cannot guess the next kept block, and loses its way between strided rows.
class RowPrefetcher {
 public:
  RowPrefetcher(const TaskRows& rows, const HeadsView& view, int64_t features, KeyRange keys)
      : remaining_(view.feature_stride == 1 ? keys.size() : 0),
        first_(remaining_ > 0 ? rows.RowOf(view, keys.begin) : nullptr),
        pitch_(view.token_stride * rows.input_size),
        bytes_(features * rows.input_size) {}

  HWY_INLINE void Advance(int64_t count) {
    for (; count > 0 && remaining_ > 0; --count, --remaining_, offset_ += pitch_) {
      for (int64_t byte = 0; byte < bytes_; byte += kCacheLine) __builtin_prefetch(first_ + offset_ + byte, 0, 2);
    }
  }

 private:
  static constexpr int64_t kCacheLine = 64;

  int64_t remaining_;
  const std::byte* first_;
  int64_t pitch_;
  int64_t bytes_;
  int64_t offset_ = 0;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
