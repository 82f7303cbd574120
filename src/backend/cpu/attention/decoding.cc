#include "backend/cpu/attention/decoding.h"

#include <utility>

#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

struct KeyParts {
  KeyRange keys;  // starts a step
  int64_t count;

  KeyRange At(int64_t part) const {
    const int64_t steps = CeilDiv(keys.size(), kStepKeys);
    return {keys.begin + part * steps / count * kStepKeys, keys.begin + (part + 1) * steps / count * kStepKeys};
  }
};

KeyParts PartsOf(const AttentionProblem& problem, const QueryGroup& group, int64_t most) {
  const Sequence& sequence = problem.sequences[group.sequence];
  // Fewer would not repay the merge, and many queries are better split by rows.
  const int64_t fewest_keys = std::max<int64_t>(512, 2 * sequence.queries);
  const KeyRange keys = {BandOf(problem.band, sequence, group.first_query).begin / kStepKeys * kStepKeys,
                         BandOf(problem.band, sequence, group.first_query + group.queries - 1).end};
  return {keys, std::clamp<int64_t>(keys.size() / fewest_keys, 1, most)};
}

}  // namespace

void JoinNeighbouringHeads(const AttentionProblem& problem, std::vector<AttentionTask>& tasks) {
  if (BlocksDifferByHead(problem.blocks) || problem.key.head_stride != problem.key_size) return;
  size_t kept = 0;
  for (const AttentionTask& task : tasks) {
    const QueryGroup& group = task.group;
    AttentionTask* last = kept > 0 ? &tasks[kept - 1] : nullptr;
    const bool whole = group.heads * problem.kv_heads == problem.heads &&
                       group.queries == problem.sequences[group.sequence].queries && task.thin;
    if (whole && last != nullptr && last->group.sequence == group.sequence && last->groups < kMostTaskGroups) {
      ++last->groups;
    } else {
      tasks[kept++] = task;
    }
  }
  tasks.resize(kept);
}

KeySplits::KeySplits(const AttentionProblem& problem, std::vector<AttentionTask>& tasks) {
  // int8 weights are rounded against the largest score so far, so those keys must go in order.
  if (tasks.empty() || std::ssize(tasks) >= kEnoughTasks || problem.input_type == DType::kInt8) return;
  const int64_t most = CeilDiv(kEnoughTasks, std::ssize(tasks));
  const auto floats_of = [&](const AttentionTask& task) {
    return task.groups * task.group.rows() * PartialPitch(problem);
  };
  int64_t floats = 0;
  for (const AttentionTask& task : tasks) {
    if (const int64_t count = PartsOf(problem, task.group, most).count; count > 1) floats += count * floats_of(task);
  }
  if (floats == 0) return;

  partials_ = AllocateHost(floats * sizeof(float));
  auto* next = reinterpret_cast<float*>(partials_.get());
  for (AttentionTask task : std::exchange(tasks, {})) {
    const KeyParts parts = PartsOf(problem, task.group, most);
    for (int64_t part = 0; part < parts.count; ++part) {
      if (parts.count > 1) {
        task.keys = parts.At(part);
        task.partial = std::exchange(next, next + floats_of(task));
      }
      tasks.push_back(task);
      for (int index = 0; index < task.groups && part == 0 && parts.count > 1; ++index) {
        groups_.push_back({task.Group(index), task.PartialOf(problem, index), floats_of(task), parts.count});
      }
    }
  }
}

}  // namespace foothill::cpu
