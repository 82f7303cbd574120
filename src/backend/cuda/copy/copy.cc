#include "backend/cuda/copy/strided.h"

#include "backend/cuda/operations.h"

namespace foothill::cuda {
namespace {

void CopyViewsApart(const TensorView& to, const TensorView& from, const GpuStream& stream) {
  StridedCopy copy = MergeAxes(to, from, kWidestAccess);
  // A complex number may be aligned only as its parts are.
  const bool aligned =
      (reinterpret_cast<uintptr_t>(copy.to) | reinterpret_cast<uintptr_t>(copy.from)) % copy.element_bytes == 0;
  if (!aligned) {
    copy.element_bytes /= 2;
    copy.axes.push_back({2, copy.element_bytes, copy.element_bytes});
  }
  Check(LaunchCopy(copy, stream.handle), "launch a copy");
}

}  // namespace

void RunCopy(const TensorView& to, const TensorView& from, const GpuStream& stream) {
  if (to.empty()) return;
  const ReadableView source(from, stream);
  if (!ExtentsOverlap(to, source.view)) {
    CopyViewsApart(to, source.view, stream);
    return;
  }
  const StreamBuffer buffer = AllocateOn(stream, to.elements() * SizeOf(to.type));
  const TensorView between = TensorView::Contiguous(buffer.get(), to.type, to.shape);
  CopyViewsApart(between, source.view, stream);
  CopyViewsApart(to, between, stream);
}

}  // namespace foothill::cuda
