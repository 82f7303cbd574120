#include "backend/cuda/index/slices.h"

#include "backend/cuda/tile/alarm.cuh"
#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {
namespace {

using IndexKind = IndexProblem::Kind;

// An element of the index, and the offset of the listed slice that goes with it.
struct IndexEntry {
  int64_t number;
  int64_t listed = 0;

  FOOTHILL_DEVICE IndexEntry(const SliceMoves& moves, int64_t position) {
    const std::byte* at = moves.numbers;
    for (int depth = 0; depth < moves.index_rank; ++depth) {
      const SliceMoves::IndexAxis& axis = moves.index_axes[depth];
      const int64_t outer = depth + 1 < moves.index_rank ? position / axis.count : 0;
      at += (position - outer * axis.count) * axis.number_stride;
      listed += (position - outer * axis.count) * axis.listed_stride;
      position = outer;
    }
    number = moves.wide_numbers ? *reinterpret_cast<const int64_t*>(at) : *reinterpret_cast<const int32_t*>(at);
  }

  // Negative if it is out of range.
  FOOTHILL_DEVICE int64_t PickedSlice(const SliceMoves& moves) const {
    if (number >= moves.picked_count) return -1;
    return number < 0 && moves.wraps ? number + moves.picked_count : number;
  }
};

// Only the entries that an index names are touched, so a few rows into a long cache cost little.
template <bool kClears>
__global__ void NoteLastPositions(const __grid_constant__ SliceMoves moves) {
  ForEachRun<1>(1, moves.number_count, [&](int64_t /*row*/, int64_t position) {
    const int64_t slice = IndexEntry(moves, position).PickedSlice(moves);
    if (slice < 0) return;
    if constexpr (kClears) {
      moves.last_positions[slice] = 0;
    } else {
      atomicMax(&moves.last_positions[slice], static_cast<uint32_t>(position));
    }
  });
}

// One block. A sum that is too large, or that has met a negative count, stays just past picked_count.
__global__ void SumCounts(const __grid_constant__ SliceMoves moves) {
  const auto plus = [&](int64_t sum, int64_t count) {
    return count < 0 || count > moves.picked_count - sum ? moves.picked_count + 1 : sum + count;
  };
  const int64_t share = (moves.number_count + kSummingThreads - 1) / kSummingThreads;
  const int64_t first = Thread() * share;
  const int64_t end = Least(first + share, moves.number_count);
  int64_t* const sums = moves.ends + moves.number_count;
  int64_t own = 0;
  for (int64_t position = first; position < end; ++position) {
    moves.ends[position] = own = plus(own, IndexEntry(moves, position).number);
  }
  sums[Thread()] = own;
  __syncthreads();
  int64_t before = 0;
  for (int thread = 0; thread < Thread(); ++thread) before = plus(before, sums[thread]);
  for (int64_t position = first; position < end; ++position) moves.ends[position] = plus(before, moves.ends[position]);
  if (Thread() == kSummingThreads - 1 && plus(before, own) != moves.picked_count)
    Raise(moves.alarm, moves.picked_count);
}

// The position of the count that a picked slice comes from. It is one of them whatever they hold.
FOOTHILL_DEVICE int64_t CountPositionOf(const SliceMoves& moves, int64_t slice) {
  int64_t low = 0;
  for (int64_t high = moves.number_count - 1; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (moves.ends[middle] > slice) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

constexpr int64_t MovedSlices(const SliceMoves& moves) {
  return moves.kind == IndexKind::kRepeat ? moves.picked_count : moves.number_count;
}

template <class Unit>
__global__ void MoveSliceUnits(const __grid_constant__ SliceMoves moves) {
  const bool across = moves.slices_are_neighbours;
  const int64_t slices = MovedSlices(moves);
  ForEachRun<1>(across ? moves.units : slices, across ? slices : moves.units, [&](int64_t row, int64_t column) {
    const int64_t move = across ? column : row;
    int64_t unit = across ? row : column;
    const bool repeats = moves.kind == IndexKind::kRepeat;
    const IndexEntry entry(moves, repeats ? CountPositionOf(moves, move) : move);
    const int64_t slice = repeats ? move : entry.PickedSlice(moves);
    if (slice < 0) {
      if (unit == 0) Raise(moves.alarm, moves.picked_count, move, entry.number);
      return;
    }
    // NOLINTNEXTLINE(modernize-use-integer-sign-comparison): neither is negative
    if (moves.last_positions != nullptr && moves.last_positions[slice] != move) return;

    const bool gathers = moves.kind == IndexKind::kGather;
    std::byte* to = moves.to + (gathers ? entry.listed : slice * moves.picked_stride);
    const std::byte* from = moves.from + (gathers ? slice * moves.picked_stride : entry.listed);
    for (int depth = 0; depth < moves.slice_rank; ++depth) {
      const CopyAxis& axis = moves.slice_axes[depth];
      const int64_t outer = depth + 1 < moves.slice_rank ? unit / axis.count : 0;
      to += (unit - outer * axis.count) * axis.to_stride;
      from += (unit - outer * axis.count) * axis.from_stride;
      unit = outer;
    }
    *reinterpret_cast<Unit*>(to) = *reinterpret_cast<const Unit*>(from);
  });
}

auto SliceKernelFor(int64_t unit_bytes) {
  switch (unit_bytes) {
    case 1: return MoveSliceUnits<uint8_t>;
    case 2: return MoveSliceUnits<uint16_t>;
    case 4: return MoveSliceUnits<uint32_t>;
    case 8: return MoveSliceUnits<uint64_t>;
    default: return MoveSliceUnits<Run<uint32_t, 4>>;
  }
}

}  // namespace

cudaError_t LaunchSliceMoves(const SliceMoves& moves, cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  if (moves.ends != nullptr) status = Launch(SumCounts, {1, kSummingThreads}, stream, moves);
  if (moves.last_positions != nullptr) {
    const Grid grid = GridForRuns<1>(1, moves.number_count);
    status = Launch(NoteLastPositions<true>, grid, stream, moves);
    if (status == cudaSuccess) status = Launch(NoteLastPositions<false>, grid, stream, moves);
  }
  if (status != cudaSuccess || MovedSlices(moves) == 0) return status;
  return Launch(SliceKernelFor(moves.unit_bytes), GridForRuns<1>(MovedSlices(moves), moves.units), stream, moves);
}

}  // namespace foothill::cuda
