// Cuts an attention problem into tiles, and lays out what their kernels need in the workspace.
#pragma once

#include "backend/cuda/attention/sequence_layout.h"

namespace foothill::cuda {

// Refuses a count that is past what one launch takes.
int BlockCount(int64_t count);

Operand OperandOf(const HeadsView& view, DType type, int64_t features);

// The most query heads that one tile can have.
int64_t HeadsThatShareKeys(const AttentionProblem& problem);

// Few queries and many keys: the tiles alone would leave a GPU idle.
bool IsDecoding(const AttentionProblem& problem);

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
  size_t bytes() const { return split_bytes_ + sequences_.bytes() + list_bytes_; }

  // Completes the arguments, and launches what fills the workspace, up to the token mask's verdicts.
  void Prepare(const AttentionProblem& bound, AttentionArguments& arguments, std::byte* aligned_workspace,
               const GpuStream& stream) const;

 private:
  Tiling tiling_;
  SequenceLayout sequences_;
  Splits splits_;
  StepLists lists_{};
  size_t split_bytes_ = 0;
  size_t list_bytes_ = 0;  // with the padding at the end
};

// Follows AttentionLayout::Prepare: the lists of steps, the sm_80 kernel, and the merging of its splits.
void RunTiles(const AttentionArguments& arguments, const GpuStream& stream);

}  // namespace foothill::cuda
