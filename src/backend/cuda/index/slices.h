#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "backend/cuda/tile/alarm.h"
#include "core/problems/index.h"
#include "core/strided_copy.h"

namespace foothill::cuda {

// An IndexProblem, with strides in bytes. A unit is what one thread moves: an element, or up to 16 bytes of them.
struct SliceMoves {
  struct IndexAxis {
    int64_t count;
    int64_t number_stride;
    int64_t listed_stride;
  };

  IndexProblem::Kind kind;
  std::byte* to;
  const std::byte* from;
  int64_t unit_bytes;
  int64_t units;  // in a slice
  int slice_rank;
  std::array<CopyAxis, IndexProblem::kHighestRank + 1> slice_axes;  // from the innermost
  bool slices_are_neighbours;                                       // rather than a slice's units

  const std::byte* numbers;
  bool wide_numbers;
  int64_t number_count;
  int index_rank;
  std::array<IndexAxis, IndexProblem::kHighestRank> index_axes;  // from the innermost

  int64_t picked_stride;
  int64_t picked_count;
  bool wraps;
  Alarm alarm;

  // In the workspace. For a scatter of several slices, the position of the last index that names each picked slice. For
  // a repeat, the running sum of the counts, and then a sum for each of kSummingThreads.
  uint32_t* last_positions;
  int64_t* ends;
};

inline constexpr int kSummingThreads = 256;

cudaError_t LaunchSliceMoves(const SliceMoves& moves, cudaStream_t stream);

}  // namespace foothill::cuda
