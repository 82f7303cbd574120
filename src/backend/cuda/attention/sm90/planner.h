// Lays out the Hopper kernel's workspace, describes its tensors, and launches it.
#pragma once

#include "backend/cuda/attention/layout.h"
#include "backend/cuda/attention/sm90/arguments.h"
#include "backend/cuda/gpu_stream.h"

namespace foothill::cuda::sm90 {

// Whether its tiles and the copy engine fit the problem. The caller sees to types, head sizes and alignment.
bool Takes(const AttentionProblem& problem);

struct ViewShapes {
  ViewShape query;
  ViewShape key;
  ViewShape value;
  ViewShape output;
};

class Planner {
 public:
  // `full` is as in TileShape.
  Planner(const AttentionProblem& problem, bool full);

  size_t bytes() const;
  void Run(const AttentionProblem& bound, AttentionArguments attention, std::byte* aligned_workspace,
           const GpuStream& stream) const;

 private:
  AttentionLayout layout_;
  TileRecords records_;
  ViewShapes shapes_;
  bool full_;
  bool redoes_spoilt_tiles_;
};

}  // namespace foothill::cuda::sm90
