// A span is a few hundred consecutive elements of a loop. Each operand's is converted to or from a dense buffer, so
// that a functor is compiled for no element type and no layout.
#pragma once

#include <algorithm>

#include "backend/cpu/simd/simd.h"
#include "core/elementwise_loop.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Walks the elements from `first` up to `end`.
class Span {
 public:
  static constexpr int64_t kLongest = 512;

  Span(const ElementwiseLoop& loop, int64_t first, int64_t end) : loop_(loop), left_(end - first) {
    for (int axis = 0; first > 0; ++axis) {
      start_[axis] = first % loop.counts[axis];
      first /= loop.counts[axis];
    }
  }

  // Goes on to the first or the next span, if there is one. A span of long rows stays within one, and is whole vectors
  // until less than one is left.
  bool Next() {
    constexpr int64_t kLongRow = 128;
    left_ -= count_;
    if (left_ == 0) return false;
    Advance(start_, count_);
    count_ = std::min(left_, kLongest);
    if (loop_.rank == 1 || loop_.counts[0] >= kLongRow) {
      count_ = std::min(count_, loop_.counts[0] - start_[0]);
      if (count_ > kLanes) count_ -= count_ % kLanes;
    }
    return true;
  }

  // Leaves the last few elements to the next span.
  void Shorten(int64_t elements) { count_ -= elements; }

  int64_t count() const { return count_; }
  bool IsOneRun() const { return start_[0] + count_ <= loop_.counts[0]; }

  // Of the first element.
  int64_t OffsetIn(const LoopOperand& operand) const { return OffsetOf(operand, start_); }

  // Calls body(offset, elements before it, length) for each of the span's runs along the innermost axis.
  template <class Body>
  HWY_INLINE void ForEachRun(const LoopOperand& operand, const Body& body) const {
    LoopAxes place = start_;
    for (int64_t done = 0;;) {
      const int64_t length = std::min(loop_.counts[0] - place[0], count_ - done);
      body(OffsetOf(operand, place), done, length);
      done += length;
      if (done == count_) return;
      place[0] = 0;
      NextRow(place);
    }
  }

 private:
  void NextRow(LoopAxes& place) const {
    for (int axis = 1; axis < loop_.rank && ++place[axis] == loop_.counts[axis]; ++axis) place[axis] = 0;
  }

  void Advance(LoopAxes& place, int64_t elements) const {
    for (place[0] += elements; place[0] >= loop_.counts[0]; place[0] -= loop_.counts[0]) NextRow(place);
  }

  int64_t OffsetOf(const LoopOperand& operand, const LoopAxes& place) const {
    int64_t offset = place[0] * operand.strides[0];
    for (int axis = 1; axis < loop_.rank; ++axis) offset += place[axis] * operand.strides[axis];
    return offset;
  }

  const ElementwiseLoop& loop_;
  int64_t left_;  // with this span
  int64_t count_ = 0;
  LoopAxes start_{};
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
