// Lays out the Hopper kernel's workspace, describes its tensors, and launches it.
#pragma once

#include "backend/cuda/attention/layout.h"
#include "backend/cuda/attention/sm90/arguments.h"
#include "backend/cuda/gpu_stream.h"

namespace foothill::cuda::sm90 {

// Whether its tiles and the copy engine fit the problem. The caller sees to types, head sizes, alignment and scores.
bool Takes(const AttentionProblem& problem);

class Planner {
 public:
  explicit Planner(const AttentionProblem& problem);

  size_t bytes() const;
  void Run(AttentionArguments attention, std::byte* aligned_workspace, const GpuStream& stream) const;

 private:
  const AttentionProblem& problem_;
  AttentionLayout layout_;
  TileRecords records_;
};

}  // namespace foothill::cuda::sm90
