#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "backend/cpu/simd/simd.h"
#include "core/arithmetic.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Brings memory into the second-level cache a few lines at a time, beside the arithmetic, in the order it was added.
class PrefetchQueue {
 public:
  void Add(const float* first, int64_t floats) { AddRows(first, 1, floats * sizeof(float), 0); }

  // Sizes count bytes.
  void AddRows(const void* first, int64_t rows, int64_t size, int64_t pitch) {
    if (size == pitch) size *= std::exchange(rows, 1);
    const int64_t lines = CeilDiv(size, kLine);
    ranges_[count_++] = {static_cast<const std::byte*>(first), rows, lines, pitch};
    lines_ += rows * lines;
  }

  // So that this many calls fetch everything.
  void SpreadOver(int64_t calls) { lines_per_call_ = CeilDiv(lines_, calls); }

  HWY_INLINE void operator()() {
    for (int64_t wanted = lines_per_call_; wanted > 0 && current_ < count_;) {
      const Range& range = ranges_[current_];
      const std::byte* row = range.first + row_ * range.pitch;
      const int64_t end = std::min(line_ + wanted, range.lines);
      for (int64_t line = line_; line < end; ++line) __builtin_prefetch(row + line * kLine, 0, 2);
      wanted -= end - line_;
      line_ = end;
      if (end < range.lines) return;
      line_ = 0;
      if (++row_ < range.rows) continue;
      row_ = 0;
      ++current_;
    }
  }

 private:
  static constexpr int64_t kLine = 64;

  struct Range {
    const std::byte* first;
    int64_t rows;
    int64_t lines;
    int64_t pitch;
  };

  std::array<Range, 9> ranges_;
  int64_t count_ = 0;
  int64_t lines_ = 0;
  int64_t lines_per_call_ = 0;
  int64_t current_ = 0;
  int64_t row_ = 0;
  int64_t line_ = 0;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
