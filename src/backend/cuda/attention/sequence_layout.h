// Brings a problem's sequences to the device as a SequenceTable, with no wait for the host.
#pragma once

#include <vector>

#include "backend/cuda/attention/arguments.h"
#include "backend/cuda/gpu_stream.h"

namespace foothill::cuda {

// For one group of heads. Where only the device knows packed lengths it is a bound, and the last sequence gets the
// spare tiles.
int TileCount(const AttentionProblem& problem, const Tiling& tiling);

// The most rows of queries and padding that a sequence can have.
int64_t MostRows(const AttentionProblem& problem);

class SequenceLayout {
 public:
  SequenceLayout(const AttentionProblem& problem, const Tiling& tiling);
  // For kernels that do not read first_tile.
  explicit SequenceLayout(const AttentionProblem& problem);

  size_t bytes() const { return in_memory_ ? table_.count * sizeof(TiledSequence) : 0; }

  // Launches what fills the workspace, which is aligned to 8 bytes. A bad length or page id fails the launch, and
  // leaves its sequence with no keys, so the kernels that follow need no checks.
  SequenceTable Prepare(const AttentionProblem& bound, std::byte* workspace, const GpuStream& stream) const;

 private:
  Tiling tiling_;
  SequenceTable table_{};
  std::vector<TiledSequence> entries_;  // none if the sequences are alike
  bool in_memory_;
};

// Both kernels read `from` and write `to`, which may be its entries.
struct LengthArguments {
  SequenceTable from;
  TiledSequence* to;
  DeviceLengths lengths;
  Tiling tiling;
  Alarm bad_queries;
  Alarm bad_keys;
};

struct PageArguments {
  SequenceTable from;
  TiledSequence* to;
  Pages pages;
  Alarm bad_id;
};

cudaError_t LaunchLengths(const LengthArguments& arguments, cudaStream_t stream);
cudaError_t LaunchPageCheck(const PageArguments& arguments, cudaStream_t stream);

}  // namespace foothill::cuda
