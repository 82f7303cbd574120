#include "backend/cpu/attention_tasks.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

namespace foothill::cpu {
namespace {

AttentionProblem ProblemOf(int64_t heads, int64_t kv_heads, int64_t tokens) {
  AttentionProblem problem;
  problem.heads = heads;
  problem.kv_heads = kv_heads;
  problem.sequences = {{.queries = tokens, .keys = tokens}};
  return problem;
}

// The busiest thread's load over the mean, when each task goes to the first free thread.
double Imbalance(const AttentionProblem& problem, int threads) {
  std::vector<AttentionTask> tasks = CutIntoTasks(problem);
  OrderTasks(problem, MaskTiles(problem), threads, tasks);
  std::vector<double> loads(threads);
  for (const AttentionTask& task : tasks) *std::ranges::min_element(loads) += static_cast<double>(task.cost);
  return std::ranges::max(loads) * threads / std::accumulate(loads.begin(), loads.end(), 0.0);
}

TEST(AttentionTasks, CoverEachRowOnceAndStayInsideTheirBlock) {
  for (const int64_t block : {1, 100, 128, 700}) {
    AttentionProblem problem = ProblemOf(6, 2, 3001);
    problem.blocks = {.present = true, .kept = {}, .queries = block};
    std::vector<int> visits(6 * 3001);
    for (const AttentionTask& task : CutIntoTasks(problem)) {
      const QueryGroup& group = task.group;
      ASSERT_LE(group.rows(), kMostTaskRows);
      ASSERT_EQ(group.first_query / block, (group.first_query + group.queries - 1) / block);
      ASSERT_EQ(group.first_head / 3, (group.first_head + group.heads - 1) / 3);
      for (int64_t row = 0; row < group.rows(); ++row) ++visits[group.HeadOf(row) * 3001 + group.QueryOf(row)];
    }
    EXPECT_THAT(visits, testing::Each(1));
  }
}

TEST(AttentionTasks, VeryUnevenRowsAreBalanced) {
  // One query block in 32 keeps everything, and the others keep one block.
  constexpr int64_t kBlocks = 256;
  std::vector<std::byte> kept(kBlocks * kBlocks);
  for (int64_t row = 0; row < kBlocks; ++row)
    std::fill_n(&kept[row * kBlocks], row % 32 == 0 ? kBlocks : 1, std::byte{1});
  AttentionProblem problem = ProblemOf(1, 1, kBlocks * 128);
  problem.blocks = {.present = true, .kept = {.data = kept.data(), .token_stride = kBlocks}};
  for (const int threads : {2, 3, 8}) EXPECT_LT(Imbalance(problem, threads), 1.03) << threads << " threads";
}

TEST(AttentionTasks, DroppedBlocksAreNeverVisited) {
  std::vector kept = {std::byte{0}, std::byte{1}, std::byte{0}, std::byte{0}, std::byte{7}};
  AttentionProblem problem = ProblemOf(1, 1, 1100);
  problem.blocks = {.present = true, .kept = {.data = kept.data()}, .keys = 256};
  const MaskTiles tiles(problem);
  const KeyWalk walk(problem, tiles, {.heads = 1, .queries = 128});
  std::vector<int64_t> ends;
  for (KeyStep step = walk.Next(0); !step.empty(); step = walk.Next(step.end))
    ends.insert(ends.end(), {step.begin, step.end});
  EXPECT_THAT(ends, testing::ElementsAre(256, 384, 384, 512, 1024, 1100));
}

}  // namespace
}  // namespace foothill::cpu
