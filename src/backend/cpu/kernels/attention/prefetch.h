#pragma once

#include "backend/cpu/kernels/attention/task_rows.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Brings rows of keys or values into the second-level cache a few at a time, beside the arithmetic. The hardware
// cannot guess the next kept block, and loses its way between strided rows.
class RowPrefetcher {
 public:
  RowPrefetcher(const TaskRows& rows, const HeadsView& view, int64_t features, KeyRange keys)
      : rows_(&rows),
        view_(&view),
        later_(view.feature_stride == 1 ? keys : KeyRange()),
        pitch_(view.token_stride * rows.input_size),
        bytes_(features * rows.input_size) {}

  HWY_INLINE void Advance(int64_t count) {
    for (; count > 0; --count, --run_.count, offset_ += pitch_) {
      if (HWY_UNLIKELY(run_.count == 0)) {
        if (later_.empty()) return;
        run_ = rows_->RunOf(*view_, later_);
        later_.begin += run_.count;
        offset_ = 0;
      }
      for (int64_t byte = 0; byte < bytes_; byte += kCacheLine) __builtin_prefetch(run_.first + offset_ + byte, 0, 2);
    }
  }

 private:
  static constexpr int64_t kCacheLine = 64;

  const TaskRows* rows_;
  const HeadsView* view_;
  KeyRange later_;  // the keys after this run
  TaskRows::RowRun run_{};
  int64_t pitch_;
  int64_t bytes_;
  int64_t offset_ = 0;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
