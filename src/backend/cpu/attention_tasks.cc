#include "backend/cpu/attention_tasks.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

// A task packs each step's keys once, so tall tasks waste less; but there must be enough of them for a large machine.
int64_t TaskRows(const AttentionProblem& problem) {
  int64_t rows = 0;
  for (const Sequence& sequence : problem.sequences) rows += sequence.queries * problem.heads;
  int64_t task_rows = kMostTaskRows;
  while (task_rows > 64 && rows < task_rows * kEnoughTasks) task_rows /= 2;
  return task_rows;
}

// Query heads of one key head go through its keys together, unless each has a block mask of its own.
int64_t TaskHeads(const AttentionProblem& problem, int64_t task_rows) {
  if (problem.blocks.present && problem.blocks.kept.head_stride != 0) return 1;
  const int64_t group = problem.heads / problem.kv_heads;
  int64_t heads = std::min(group, task_rows);
  while (group % heads != 0) --heads;
  return heads;
}

}  // namespace

std::vector<AttentionTask> CutIntoTasks(const AttentionProblem& problem) {
  const int64_t task_rows = TaskRows(problem);
  const int64_t heads = TaskHeads(problem, task_rows);
  const int64_t most_queries = task_rows / heads;
  const int64_t block = problem.blocks.present ? problem.blocks.queries : kLongestSequence;

  std::vector<AttentionTask> tasks;
  for (size_t sequence = 0; sequence < problem.sequences.size(); ++sequence) {
    const int64_t queries = problem.sequences[sequence].queries;
    for (int64_t head = 0; head < problem.heads && queries > 0; head += heads) {
      const auto first_task = std::ssize(tasks);
      for (int64_t query = 0; query < queries;) {
        const int64_t end = std::min({query + most_queries, (query / block + 1) * block, queries});
        tasks.push_back({{head, static_cast<int32_t>(heads), static_cast<int32_t>(sequence),
                          static_cast<int32_t>(query), static_cast<int32_t>(end - query)}});
        query = end;
      }
      // Under a causal mask the first queries are the cheapest, and so the best to finish on.
      std::reverse(tasks.begin() + first_task, tasks.end());
    }
  }
  return tasks;
}

void OrderTasks(const AttentionProblem& problem, const MaskTiles& tiles, int threads,
                std::vector<AttentionTask>& tasks) {
  // With this many tasks each, the threads finish together in any order.
  constexpr int64_t kPlentyPerThread = 1024;
  if (threads == 1 || std::ssize(tasks) > threads * kPlentyPerThread) return;

  int64_t total = 0;
  for (AttentionTask& task : tasks) {
    const KeyWalk walk(problem, tiles, task.group, task.keys);
    int64_t keys = 0;
    for (KeyStep step = walk.Next(0); !step.empty(); step = walk.Next(step.end)) keys += step.size();
    task.cost = (keys + 1) * task.group.rows() * task.groups;
    total += task.cost;
  }
  // A task below this delays the end by at most a 32nd of the run, and keeps its place.
  const int64_t small = total / threads / 32;
  std::ranges::stable_sort(tasks, std::greater(),
                           [&](const AttentionTask& task) { return std::max(task.cost, small); });
  const auto tail = std::min<int64_t>(std::ssize(tasks), int64_t{8} * threads);
  std::ranges::stable_sort(tasks.end() - tail, tasks.end(), std::greater(), &AttentionTask::cost);
}

}  // namespace foothill::cpu
