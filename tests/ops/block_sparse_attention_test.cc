#include <cmath>

#include "support/device.h"
#include "support/sparse_scene.h"

namespace foothill::test {
namespace {

void ExpectSparseAccurate(const SparseCase& config, Random& random, aclrtStream stream) {
  SparseScene(config, random).ExpectAccurate(stream);
}

using BlockSparseOnEveryPath = DeviceTest;

TEST_F(BlockSparseOnEveryPath, MatchesTheReferenceOnRandomCases) {
  for (uint64_t seed = 0; seed < 12 * TestRounds() && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    ExpectSparseAccurate(RandomSparseCase(random), random, stream);
  }
}

TEST_F(BlockSparseOnEveryPath, RowsMayStartWithDroppedBlocks) {
  Random random(1);
  for (const aclDataType type : {ACL_BF16, ACL_FLOAT16}) {
    ExpectSparseAccurate({.type = type, .query_lengths = {130}, .key_lengths = {700}, .dropped_first_blocks = 3},
                         random, stream);
  }
}

// Enough rows for the tallest tasks.
TEST_F(BlockSparseOnEveryPath, TallQueryBlocks) {
  Random random(2);
  ExpectSparseAccurate({.block_queries = 700, .query_lengths = {16500}, .key_lengths = {9}, .density = 0.8}, random,
                       stream);
}

TEST_F(BlockSparseOnEveryPath, RowsOfSmallQueryBlocksShareTasks) {
  Random random(5);
  for (const int64_t block : {1, 5, 16}) {
    ExpectSparseAccurate({.block_queries = block, .query_lengths = {259}, .key_lengths = {400}, .density = 0.4}, random,
                         stream);
  }
}

// From block to block the scores fall, rise a little, rise until the weights are huge, or until they overflow.
TEST_F(BlockSparseOnEveryPath, ScoresMayRiseAlongTheKeys) {
  Random random(6);
  for (const aclDataType type : {ACL_BF16, ACL_FLOAT16}) {
    for (const double rise : {-2.0, 0.3, 2.0, 20.0}) {
      SCOPED_TRACE(rise);
      ExpectSparseAccurate(
          {.type = type, .query_lengths = {64}, .key_lengths = {500}, .density = 1, .offset = 1, .key_rise = rise},
          random, stream);
    }
  }
}

TEST_F(BlockSparseOnEveryPath, HugeScoresStayFinite) {
  Random random(3);
  for (const aclDataType type : {ACL_BF16, ACL_FLOAT16}) {
    for (const double scale : {1.0, -1.0}) {
      // 64 * 12.5^2 = 1e4. The last query block has one row.
      const SparseOutcome outcome = SparseScene({.type = type,
                                                 .query_lengths = {129},
                                                 .key_lengths = {300},
                                                 .density = 1,
                                                 .scale = scale,
                                                 .offset = 12.5},
                                                random)
                                        .Run(stream);
      EXPECT_TRUE(std::ranges::all_of(outcome.output, [](double value) { return std::isfinite(value); }));
      for (size_t row = 0; row < outcome.lse.size(); ++row) {
        ASSERT_NEAR(std::abs(outcome.expected_lse[row]), 1e4, 1e3);
        ASSERT_NEAR(outcome.lse[row] / outcome.expected_lse[row], 1, 1e-5);
      }
    }
  }
}

// With a scale of 0, four keys weigh exactly a quarter each. Means of neighbouring numbers then fall on ties, and to
// either side of them.
TEST_F(BlockSparseOnEveryPath, OutputsRoundToNearestEven) {
  for (const aclDataType type : {ACL_BF16, ACL_FLOAT16}) {
    constexpr int64_t kHeads = 128;
    // Finite numbers, above those that bfloat16 arithmetic flushes to zero.
    const int lowest = type == ACL_BF16 ? 0x200 : 0;
    const int highest = type == ACL_BF16 ? 0x7D00 : 0x7BF0;
    Random random(4);
    std::vector<double> values(kHeads * 4 * 64);
    std::vector<double> expected(kHeads * 64);
    for (size_t column = 0; column < expected.size(); ++column) {
      const int64_t base = random.Between(lowest, highest) + random.OneOf({0, 0x8000});
      for (size_t key = 0; key < 4; ++key) {
        const auto bits = static_cast<uint16_t>(base + random.Between(0, 1));
        expected[column] += values[(column / 64 * 4 + key) * 64 + column % 64] =
            Decode(reinterpret_cast<const std::byte*>(&bits), type);
      }
      expected[column] = RoundTo(type, expected[column] / 4);
    }
    BlockSparseCall call = BlockSparseCall::Ones(kHeads, 1, 4);
    const DeviceTensor output(type, {1, kHeads, 1, 64});
    call.output = output;
    call.query.emplace(type, output.shape()).Fill([] { return 1; });
    call.key.emplace(type, Shape{1, kHeads, 4, 64}).Fill([] { return 1; });
    call.value.emplace(type, Shape{1, kHeads, 4, 64}).Write(values);
    call.scale = 0;
    ASSERT_OK(call.Run(stream));
    EXPECT_EQ(output.Read(), expected);
  }
}

TEST_F(BlockSparseOnEveryPath, DroppedBlocksMayHoldNaN) {
  BlockSparseCall call = BlockSparseCall::Ones(1, 40, 256);
  call.block_mask->Write({0, 1});
  for (const auto& tensor : {call.key, call.value}) {
    tensor->Fill([index = 0]() mutable { return index++ < 128 * 64 ? NAN : 1; });
  }
  ASSERT_OK(call.Run(stream));
  EXPECT_THAT(call.output->Read(), testing::Each(1.0));
  EXPECT_THAT(call.lse->Read(), testing::Each(testing::DoubleNear(8 + std::log(128), 1e-4)));
}

TEST_F(BlockSparseOnEveryPath, NaNInAKeptBlockShows) {
  for (const int bad : {77, 200 * 64}) {
    BlockSparseCall call = BlockSparseCall::Ones(1, 100, 256);
    call.key->Fill([bad, index = 0]() mutable { return index++ == bad ? NAN : 1; });
    ASSERT_OK(call.Run(stream));
    EXPECT_THAT(call.output->Read(), testing::Each(testing::IsNan()));
  }
}

}  // namespace
}  // namespace foothill::test
