#include "backend/cpu/copy.h"

#include <cstring>

#include "backend/cpu/host_memory.h"
#include "core/strided_copy.h"

namespace foothill::cpu {
namespace {

void CopyAxes(std::byte* to, const std::byte* from, std::span<const CopyAxis> axes, int64_t size) {
  if (axes.empty()) {
    std::memcpy(to, from, size);
  } else if (axes.size() == 1 && axes[0].to_stride == size && axes[0].from_stride == size) {
    std::memcpy(to, from, size * axes[0].count);
  } else {
    for (int64_t index = 0; index < axes[0].count; ++index) {
      CopyAxes(to + index * axes[0].to_stride, from + index * axes[0].from_stride, axes.subspan(1), size);
    }
  }
}

void CopyApart(const TensorView& to, const TensorView& from, const Workers& /*workers*/) {
  const StridedCopy copy = MergeAxes(to, from, 8);
  CopyAxes(copy.to, copy.from, copy.axes, copy.element_bytes);
}

}  // namespace

void RunCopy(const TensorView& to, const TensorView& from, const Workers& workers) {
  if (to.empty()) return;
  if (!ExtentsOverlap(to, from)) return CopyApart(to, from, workers);
  const HostMemory buffer = AllocateHost(to.elements() * SizeOf(to.type));
  const TensorView staged = TensorView::Contiguous(buffer.get(), to.type, to.shape);
  CopyApart(staged, from, workers);
  CopyApart(to, staged, workers);
}

}  // namespace foothill::cpu
