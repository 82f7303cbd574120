// Shapes that random cases seldom reach, and that take their own ways through the GPU's tiles.
#include <cmath>

#include "support/device.h"
#include "support/sparse_scene.h"

namespace foothill::test {
namespace {

using AttentionTiling = DeviceTest;

TEST_F(AttentionTiling, ManyRaggedSequencesMostlyEmpty) {
  Random random(1);
  SparseCase config{.layout = "TND", .query_lengths = Shape(260), .key_lengths = Shape(260, 2), .density = 0.9};
  for (const int64_t index : {1, 124, 125, 126, 250, 258}) config.query_lengths[index] = random.Between(1, 9);
  SparseScene(config, random).ExpectAccurate(stream);
}

TEST_F(AttentionTiling, EqualPackedSequences) {
  Random random(2);
  SparseScene({.layout = "TND", .query_lengths = {5, 5, 5}, .key_lengths = {70, 70, 70}, .density = 1}, random)
      .ExpectAccurate(stream);
}

TEST_F(AttentionTiling, FewBlocksOfALongRow) {
  Random random(3);
  SparseScene({.query_lengths = {3}, .key_lengths = {4500}, .density = 0.2}, random).ExpectAccurate(stream);
}

TEST_F(AttentionTiling, SevenHeadsShareTheirKeysAndBlocks) {
  Random random(4);
  const SparseCase config{.kv_heads = 2,
                          .group = 7,
                          .size = 128,
                          .query_lengths = {20},
                          .key_lengths = {140},
                          .padding = 3,
                          .density = 0.8,
                          .heads_share_blocks = true};
  SparseScene(config, random).ExpectAccurate(stream);
}

// Tiles of no step, one and several follow each other on one multiprocessor, with steps for either half of their rows.
TEST_F(AttentionTiling, ManyTilesOfFewSteps) {
  Random random(5);
  SparseScene({.group = 3, .block_queries = 64, .query_lengths = {500}, .key_lengths = {400}, .density = 0.3}, random)
      .ExpectAccurate(stream);
}

// Shapes that the Hopper kernel takes, with every kind of mask, and NaN in keys and values that no query sees.
TEST(AttentionTilingExtensions, RandomCasesOfWholeWarpgroups) {
  WithExtensions([](aclrtStream stream) {
    for (uint64_t seed = 0; seed < 24 * TestRounds() && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Random random(seed);
      SparseCase config = RandomExtendedCase(random);
      config.type = random.OneOf({ACL_BF16, ACL_FLOAT16});
      config.size = random.OneOf<int64_t>({64, 128, 8 * random.Between(1, 16)});
      config.scale = 1 / std::sqrt(config.size);
      config.block_queries = random.OneOf({64, 64, 128, 192});
      config.block_keys = random.OneOf({16, 48, 64, 64, 128, 192});
      config.query_lengths[0] = random.Between(1, 300);
      config.strided = false;
      config.poisons_unseen_keys = random.Chance(0.5);
      SparseScene(config, random).ExpectAccurate(stream);
    }
  });
}

// More steps than the loader holds at a time, and more halves than a warp classifies.
TEST(AttentionTilingExtensions, LongRowsOfNarrowBlocks) {
  WithExtensions([](aclrtStream stream) {
    Random random(6);
    SparseScene({.block_queries = 64, .block_keys = 64, .query_lengths = {70}, .key_lengths = {4700}, .density = 0.7},
                random)
        .ExpectAccurate(stream);
  });
}

// Blocks of one query, so that one tile holds rows that see the bad key and rows that do not.
TEST_F(AttentionTiling, ABadValueSpoilsOnlyItsFeatureOfTheRowsThatSeeIt) {
  constexpr int64_t kQueries = 45;
  constexpr int64_t kBadFeature = 43;
  BlockSparseCall call = BlockSparseCall::Ones(1, kQueries, 160);
  call.block_shape = {1, 128};
  call.block_mask.emplace(ACL_INT8, Shape{1, 1, kQueries, 2}).Fill([index = 0]() mutable {
    const int at = index++;
    return at % 2 == 0 || at / 2 % 3 == 0 ? 1 : 0;
  });
  call.value->Fill([index = 0]() mutable { return index++ == 141 * 64 + kBadFeature ? INFINITY : 1; });
  ASSERT_OK(call.Run(stream));
  const std::vector<double> output = call.output->Read();
  for (int64_t index = 0; index < kQueries * 64; ++index) {
    const bool spoilt = index / 64 % 3 == 0 && index % 64 == kBadFeature;
    ASSERT_TRUE(spoilt ? !std::isfinite(output[index]) : output[index] == 1) << index << ": " << output[index];
  }
}

}  // namespace
}  // namespace foothill::test
