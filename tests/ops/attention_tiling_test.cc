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
