#pragma once

#include "backend/cpu/kernels/attention/task_rows.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Brings rows of keys or values into the second-level cache a few at a time, beside the arithmetic. The hardware
// cannot guess the next kept block, and loses its way between strided rows.
class RowPrefetcher {
 public:
  RowPrefetcher(const TaskRows& rows, const HeadsView& view, int64_t features, KeyRange keys)
      : count_(view.feature_stride == 1 ? std::max<int64_t>(keys.size(), 0) : 0), bytes_(features * rows.input_size) {
    if (count_ > 0) rows.FindRows(view, keys, starts_.data());
  }

  HWY_INLINE void Advance(int64_t count) {
    for (; count > 0 && done_ < count_; --count, ++done_) {
      // Along several streams at once: one core then draws more from memory, and the misses of small pages overlap.
      const std::byte* row =
          starts_[count_ == kStepKeys ? done_ % kStreams * (kStepKeys / kStreams) + done_ / kStreams : done_];
      for (int64_t byte = 0; byte < bytes_; byte += kCacheLine) __builtin_prefetch(row + byte, 0, 2);
    }
  }

 private:
  static constexpr int64_t kCacheLine = 64;
  static constexpr int64_t kStreams = 4;

  int64_t count_;
  int64_t bytes_;
  int64_t done_ = 0;
  std::array<const std::byte*, kStepKeys> starts_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
