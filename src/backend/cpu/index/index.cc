// A slice is cut into runs of neighbouring bytes. A work item moves a few of those runs of some of the slices.
#include <algorithm>
#include <cstring>
#include <span>

#include "backend/cpu/copy/kernels.h"
#include "backend/cpu/index/moves.h"
#include "backend/cpu/prepare.h"
#include "core/arithmetic.h"
#include "core/strided_copy.h"

namespace foothill::cpu {
namespace {

// With a size that the compiler knows, memcpy is one instruction each way.
template <size_t kBytes>
void MoveShortRuns(std::byte* to, const std::byte* from, std::span<const SliceMove> moves) {
  for (const SliceMove move : moves) std::memmove(to + move.to, from + move.from, kBytes);
}

void MoveRuns(std::byte* to, const std::byte* from, std::span<const SliceMove> moves, int64_t bytes) {
  switch (bytes) {
    case 1: return MoveShortRuns<1>(to, from, moves);
    case 2: return MoveShortRuns<2>(to, from, moves);
    case 4: return MoveShortRuns<4>(to, from, moves);
    case 8: return MoveShortRuns<8>(to, from, moves);
    default:
      for (const SliceMove move : moves) std::memmove(to + move.to, from + move.from, bytes);
  }
}

void StreamRuns(std::byte* to, const std::byte* from, std::span<const SliceMove> moves, int64_t bytes) {
  const CopyKernels& kernels = ActiveCopyKernels();
  for (const SliceMove move : moves)
    kernels.runs({to + move.to, from + move.from, {}, {bytes, 1, 1}, /*streams=*/true});
  kernels.flush();
}

// Whether threads may share the moves, which needs each place to be written once. For large slices it makes that so.
bool MakeMovesDistinct(std::vector<SliceMove>& moves, int64_t slice_bytes) {
  constexpr int64_t kWorthASort = 1024;
  if (std::ranges::adjacent_find(moves, std::greater_equal(), &SliceMove::to) == moves.end()) return true;
  if (slice_bytes < kWorthASort) return false;
  std::ranges::reverse(moves);
  std::ranges::stable_sort(moves, {}, &SliceMove::to);
  moves.erase(std::ranges::unique(moves, {}, &SliceMove::to).begin(), moves.end());
  return true;
}

void RunIndex(const IndexProblem& problem, const Workers& workers) {
  constexpr int64_t kItemBytes = 256 << 10;
  constexpr int64_t kLeastRunCost = 16;  // in bytes
  std::vector<SliceMove> moves = MovesOf(problem);
  if (moves.empty()) return;

  StridedCopy slice = MergeAxes(problem.to, problem.from, /*widest_element=*/1);
  int64_t run_bytes = slice.element_bytes;
  if (!slice.axes.empty() && slice.axes.back().to_stride == run_bytes && slice.axes.back().from_stride == run_bytes) {
    run_bytes *= slice.axes.back().count;
    slice.axes.pop_back();
  }
  int64_t runs = 1;
  for (const CopyAxis& axis : slice.axes) runs *= axis.count;

  const int64_t per_item = CeilDiv(kItemBytes, std::max(run_bytes, kLeastRunCost));
  const bool shared = problem.kind != IndexProblem::Kind::kScatter || std::ssize(moves) <= per_item ||
                      MakeMovesDistinct(moves, runs * run_bytes);
  const int64_t moves_each = shared ? std::min(per_item, std::ssize(moves)) : std::ssize(moves);
  const int64_t runs_each = CeilDiv(per_item, moves_each);
  const int64_t move_groups = CeilDiv(std::ssize(moves), moves_each);
  const bool streams = run_bytes >= kShortestStreamedRun &&
                       runs * run_bytes >= CeilDiv(kStreamedBytes, std::ssize(moves)) &&
                       ActiveCopyKernels().runs != nullptr;
  const auto move_runs = streams ? StreamRuns : MoveRuns;
  workers.ParallelFor(move_groups * CeilDiv(runs, runs_each), [&](int64_t item) {
    const auto rest = std::span(moves).subspan(item % move_groups * moves_each);
    const int64_t first_run = item / move_groups * runs_each;
    for (int64_t run = first_run; run < std::min(first_run + runs_each, runs); ++run) {
      std::byte* to = slice.to;
      const std::byte* from = slice.from;
      for (int64_t axis = std::ssize(slice.axes) - 1, outer = run; outer > 0; outer /= slice.axes[axis--].count) {
        to += outer % slice.axes[axis].count * slice.axes[axis].to_stride;
        from += outer % slice.axes[axis].count * slice.axes[axis].from_stride;
      }
      move_runs(to, from, rest.first(std::min(moves_each, std::ssize(rest))), run_bytes);
    }
  });
}

}  // namespace

Prepared Prepare(IndexProblem problem) { return MakeKernel<Workers>(std::move(problem), "index", 0, RunIndex); }

}  // namespace foothill::cpu
