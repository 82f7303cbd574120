#include "core/strided_copy.h"

#include <algorithm>
#include <functional>

namespace foothill {
namespace {

bool ContinuesAxis(const CopyAxis& outer, const CopyAxis& inner) {
  return outer.to_stride == inner.count * inner.to_stride && outer.from_stride == inner.count * inner.from_stride;
}

void WidenElements(StridedCopy& copy, int64_t widest) {
  if (copy.axes.empty()) return;
  CopyAxis& inner = copy.axes.back();
  if (inner.to_stride != copy.element_bytes || inner.from_stride != copy.element_bytes) return;
  const int64_t run = inner.count * copy.element_bytes;
  // The lowest bit of these is the largest power of two that divides them all.
  uint64_t multiples = reinterpret_cast<uintptr_t>(copy.to) | reinterpret_cast<uintptr_t>(copy.from) | run | widest;
  for (size_t axis = 0; axis + 1 < copy.axes.size(); ++axis) {
    multiples |= copy.axes[axis].to_stride | copy.axes[axis].from_stride;
  }
  const auto width = static_cast<int64_t>(multiples & -multiples);
  if (width <= copy.element_bytes) return;
  copy.element_bytes = width;
  inner = {run / width, width, width};
  if (inner.count == 1) copy.axes.pop_back();
}

}  // namespace

StridedCopy MergeAxes(const TensorView& to, const TensorView& from, int64_t widest_element) {
  const int64_t size = SizeOf(to.type);
  StridedCopy copy{to.data, from.data, size, {}};
  std::vector<CopyAxis>& axes = copy.axes;
  axes.reserve(to.shape.size());
  for (size_t index = 0; index < to.shape.size(); ++index) {
    if (to.shape[index] == 1) continue;
    CopyAxis axis{to.shape[index], to.strides[index] * size, from.strides[index] * size};
    if (axis.to_stride < 0) {
      copy.to += (axis.count - 1) * axis.to_stride;
      copy.from += (axis.count - 1) * axis.from_stride;
      axis = {axis.count, -axis.to_stride, -axis.from_stride};
    }
    axes.insert(std::ranges::upper_bound(axes, axis.to_stride, std::greater(), &CopyAxis::to_stride), axis);
  }
  for (auto outer = std::ssize(axes) - 2; outer >= 0; --outer) {
    if (!ContinuesAxis(axes[outer], axes[outer + 1])) continue;
    axes[outer + 1].count *= axes[outer].count;
    axes.erase(axes.begin() + outer);
  }
  WidenElements(copy, widest_element);
  return copy;
}

bool ExtentsOverlap(const TensorView& first, const TensorView& second) {
  const auto a = first.extent();
  const auto b = second.extent();
  return std::less()(a.data(), b.data() + b.size()) && std::less()(b.data(), a.data() + a.size());
}

}  // namespace foothill
