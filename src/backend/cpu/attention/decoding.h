// Reshapes the tasks of sequences with few queries and many keys, which are bound by reading those keys.
#pragma once

#include <vector>

#include "backend/cpu/attention/tasks.h"
#include "backend/cpu/host_memory.h"

namespace foothill::cpu {

// Where neighbouring key heads share pages, joins their thin tasks, so that memory is read in
// order.
void JoinNeighbouringHeads(const AttentionProblem& problem, std::vector<AttentionTask>& tasks);

// A group whose keys were shared among several tasks. Part p left its partial results at first + p * stride.
struct SplitGroup {
  QueryGroup group;
  const float* first;
  int64_t stride;
  int64_t parts;
};

// If there are too few tasks for a large machine, splits their keys. The split depends on shapes and masks alone.
class KeySplits {
 public:
  KeySplits(const AttentionProblem& problem, const MaskTiles& tiles, std::vector<AttentionTask>& tasks);

  const std::vector<SplitGroup>& groups() const { return groups_; }

 private:
  HostMemory partials_;
  std::vector<SplitGroup> groups_;
};

}  // namespace foothill::cpu
