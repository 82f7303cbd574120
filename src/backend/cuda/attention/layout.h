// Cuts an attention problem into tiles, and lays out what their kernels need in the workspace.
#pragma once

#include <vector>

#include "backend/cuda/attention/arguments.h"

namespace foothill::cuda {

// Refuses a count that is past what one launch takes.
int BlockCount(int64_t count);

Operand OperandOf(const HeadsView& view, DType type, int64_t features);

Tiling ChooseTiling(const AttentionProblem& problem, TileShape shape);
// One head to a tile, and an even number of tiles to a sequence.
Tiling PairedTiling(const AttentionProblem& problem, TileShape shape);

// The most steps of `keys` aligned keys that the band leaves to so many consecutive queries.
int64_t MostSteps(const AttentionProblem& problem, int queries, int keys);

class AttentionLayout {
 public:
  static constexpr size_t kAlignment = 256;

  AttentionLayout(const AttentionProblem& problem, const Tiling& tiling);

  const Tiling& tiling() const { return tiling_; }
  // A multiple of kAlignment.
  size_t bytes() const;

  // Completes the arguments, and launches what fills the workspace, up to the token mask's verdicts.
  void Prepare(AttentionArguments& arguments, std::byte* aligned_workspace, cudaStream_t stream) const;

 private:
  void DescribeSequences(const std::vector<Sequence>& sequences);

  Tiling tiling_;
  SequenceTable table_{};
  std::vector<TiledSequence> entries_;
  StepLists lists_{};
  int64_t list_entries_ = 0;
};

}  // namespace foothill::cuda
