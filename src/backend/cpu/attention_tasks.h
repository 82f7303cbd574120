// Cuts an attention problem into tasks, each of which owns its output rows.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/attention_keys.h"

namespace foothill::cpu {

inline constexpr int64_t kMostTaskRows = 256;

struct AttentionTask {
  QueryGroup group;
  int64_t cost = 0;  // about the number of scores
};

// The cut depends on shapes alone. Tasks that read the same keys stay together, for the caches' sake.
std::vector<AttentionTask> CutIntoTasks(const AttentionProblem& problem);

// Sets the costs, and moves to the front the tasks that would unbalance `threads` threads if they came late.
void OrderTasks(const AttentionProblem& problem, const MaskTiles& tiles, int threads,
                std::vector<AttentionTask>& tasks);

}  // namespace foothill::cpu
