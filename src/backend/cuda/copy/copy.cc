#include "backend/cuda/copy/copy.h"

#include "backend/cuda/copy/strided.h"
#include "backend/cuda/prepare.h"

namespace foothill::cuda {
namespace {

void CopyViewsApart(const TensorView& to, const TensorView& from, const GpuStream& stream) {
  Check(LaunchCopy(AlignedCopy(to, from, kWidestAccess), stream.handle), "launch a copy");
}

}  // namespace

StridedCopy AlignedCopy(const TensorView& to, const TensorView& from, int64_t widest_element) {
  StridedCopy copy = MergeAxes(to, from, widest_element);
  // A complex number may be aligned only as its parts are.
  const bool aligned =
      (reinterpret_cast<uintptr_t>(copy.to) | reinterpret_cast<uintptr_t>(copy.from)) % copy.element_bytes == 0;
  if (!aligned) {
    copy.element_bytes /= 2;
    copy.axes.push_back({2, copy.element_bytes, copy.element_bytes});
  }
  return copy;
}

void RunCopy(const CopyProblem& problem, const GpuStream& stream) {
  const auto& [to, from] = problem;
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

Prepared Prepare(CopyProblem problem) { return MakeKernel<GpuStream>(std::move(problem), "copy", 0, RunCopy); }

Prepared Prepare(ClearProblem problem) {
  return MakeKernel<GpuStream>(std::move(problem), "fill", 0, [](const ClearProblem& bound, const GpuStream& stream) {
    Check(cudaMemsetAsync(bound.to.data, 0, bound.to.extent().size(), stream.handle), "fill memory");
  });
}

}  // namespace foothill::cuda
