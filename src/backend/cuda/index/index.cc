#include "backend/cuda/copy/copy.h"
#include "backend/cuda/copy/strided.h"
#include "backend/cuda/index/slices.h"
#include "backend/cuda/prepare.h"
#include "backend/index_failure.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

size_t IndexWorkspaceBytes(const IndexProblem& problem) {
  constexpr size_t kRoomToAlign = alignof(int64_t);
  const int64_t numbers = problem.index.elements();
  if (problem.kind == IndexProblem::Kind::kRepeat) return (numbers + kSummingThreads) * sizeof(int64_t) + kRoomToAlign;
  if (problem.kind == IndexProblem::Kind::kGather || numbers == 1) return 0;
  return problem.picked_count * sizeof(uint32_t) + kRoomToAlign;
}

// Returns the distance between listed slices that follow each other.
int64_t DescribeIndexAxes(const IndexProblem& problem, SliceMoves& moves) {
  const TensorView& index = problem.index;
  for (size_t axis = index.shape.size(); axis-- > 0;) {
    if (index.shape[axis] == 1) continue;
    moves.index_axes[moves.index_rank++] = {index.shape[axis], index.strides[axis] * SizeOf(index.type),
                                            problem.listed_strides[axis] * SizeOf(problem.to.type)};
  }
  return moves.index_rank > 0 ? moves.index_axes[0].listed_stride : INT64_MAX;
}

// A unit must be aligned in every slice.
void DescribeSlice(const IndexProblem& problem, SliceMoves& moves) {
  uint64_t multiples = kWidestAccess | moves.picked_stride;
  for (const SliceMoves::IndexAxis& axis : moves.index_axes) multiples |= axis.listed_stride;
  const StridedCopy slice = AlignedCopy(problem.to, problem.from, static_cast<int64_t>(multiples & -multiples));
  moves.to = slice.to;
  moves.from = slice.from;
  moves.unit_bytes = slice.element_bytes;
  moves.units = 1;
  for (size_t axis = slice.axes.size(); axis-- > 0;) {
    moves.slice_axes[moves.slice_rank++] = slice.axes[axis];
    moves.units *= slice.axes[axis].count;
  }
}

void RunSliceMoves(const IndexProblem& problem, std::byte* workspace, const GpuStream& stream) {
  SliceMoves moves{};
  moves.kind = problem.kind;
  moves.numbers = problem.index.data;
  moves.wide_numbers = problem.index.type == DType::kInt64;
  moves.number_count = problem.index.elements();
  moves.picked_stride = problem.picked_stride * SizeOf(problem.to.type);
  moves.picked_count = problem.picked_count;
  moves.wraps = problem.wraps;
  moves.alarm = stream.failures->Arm(IndexFailureText(problem.kind), problem.index_name);
  const int64_t between_slices = DescribeIndexAxes(problem, moves);
  DescribeSlice(problem, moves);
  const CopyAxis& inner = moves.slice_axes[0];
  moves.slices_are_neighbours =
      between_slices < (problem.kind == IndexProblem::Kind::kGather ? inner.to_stride : inner.from_stride);

  if (IndexWorkspaceBytes(problem) > 0) {
    std::byte* const aligned = workspace + -reinterpret_cast<uintptr_t>(workspace) % alignof(int64_t);
    if (problem.kind == IndexProblem::Kind::kRepeat) moves.ends = reinterpret_cast<int64_t*>(aligned);
    if (problem.kind == IndexProblem::Kind::kScatter) moves.last_positions = reinterpret_cast<uint32_t*>(aligned);
  }
  Check(LaunchSliceMoves(moves, stream.handle), "launch an index operator");
}

}  // namespace

Prepared Prepare(IndexProblem problem) {
  if (problem.kind == IndexProblem::Kind::kScatter && problem.index.elements() > UINT32_MAX) {
    Fail(Fault::kUnsupported, "{} is {}: the CUDA backend copies fewer than 2^32 slices", problem.index_name,
         ToString(problem.index.shape));
  }
  const size_t workspace_bytes = IndexWorkspaceBytes(problem);
  return MakeKernel<GpuStream>(std::move(problem), "index", workspace_bytes, RunSliceMoves);
}

}  // namespace foothill::cuda
