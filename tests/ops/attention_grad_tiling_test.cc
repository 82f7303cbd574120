// Shapes that reach the corners of the GPU's backward kernels. No forward kernel runs here.
#include "support/emulated_schedule.h"
#include "support/sparse_grad.h"

namespace foothill::test {
namespace {

// Gives the call the reference's forward results, and NaN in each row of query and dout that sees no key.
ReferenceGrads StandInForTheForwardPass(const SparseScene& scene, const SparseGradCall& call) {
  const int64_t size = scene.config.size;
  std::vector<double> query = scene.q;
  std::vector<double> dout = call.dout->Read();
  std::vector<double> output(query.size());
  std::vector<double> lse(query.size() / size, -INFINITY);
  scene.ForEachQuery([&](int64_t row, const std::vector<VisibleKey>& visible) {
    lse[row] = AttendRow(visible, size, &output[row * size]);
    if (!visible.empty()) return;
    for (std::vector<double>* values : {&query, &dout}) std::fill_n(&(*values)[row * size], size, NAN);
  });
  scene.call.query->Write(query);
  scene.call.output->Write(output);
  scene.call.lse->Write(lse);
  return {scene, call.dout->Write(dout)};
}

void ExpectBackwardAccurate(const SparseCase& config, uint64_t seed, aclrtStream stream) {
  Random random(seed);
  const SparseScene scene(config, random);
  SparseGradCall call(scene, random);
  const ReferenceGrads expected = StandInForTheForwardPass(scene, call);
  ASSERT_OK(call.Run(stream));
  ExpectGradsNear(call, expected);
}

using AttentionGradTiling = DeviceTest;

// tests/cuda/remove_each_wait runs this one.
TEST_F(AttentionGradTiling, ManyTilesOfFewVisits) {
  ExpectBackwardAccurate(
      {.kv_heads = 2, .size = 128, .block_queries = 48, .query_lengths = {290}, .key_lengths = {280}, .density = 0.3},
      1, stream);
}

TEST(AttentionGradTilingExtensions, AWindowCrossesFromOneWordOfSquaresToTheNext) {
  WithExtensions([](aclrtStream stream) {
    for (const bool has_block_mask : {false, true}) {
      ExpectBackwardAccurate({.size = 8,
                              .block_queries = 64,
                              .block_keys = 64,
                              .query_lengths = {2150},
                              .key_lengths = {2150},
                              .density = 0.3,
                              .has_block_mask = has_block_mask,
                              .mask_type = 4,
                              .tokens_before = 9,
                              .tokens_after = 0},
                             2, stream);
    }
  });
}

TEST(AttentionGradTilingExtensions, MoreSequencesThanAWarpNumbers) {
  WithExtensions([](aclrtStream stream) {
    Shape lengths(35, 0);
    lengths[1] = lengths[31] = lengths[32] = 3;
    lengths[30] = lengths[34] = 70;
    ExpectBackwardAccurate({.layout = "TND", .size = 8, .query_lengths = lengths, .key_lengths = lengths, .density = 1},
                           3, stream);
  });
}

// Float32, where rounding the results hides no difference in the sums, and float16 for the kernels on tensor cores.
TEST(AttentionGradTilingExtensions, TheScheduleChangesNoBit) {
  WithExtensions([](aclrtStream stream) {
    for (const aclDataType type : {ACL_FLOAT, ACL_FLOAT16}) {
      Random random(4);
      const SparseScene scene(
          {.type = type, .group = 2, .block_queries = 48, .query_lengths = {140}, .key_lengths = {140}, .density = 0.8},
          random);
      SparseGradCall call(scene, random);
      StandInForTheForwardPass(scene, call);
      const auto bits_under = [&](int64_t seed) {
        const EmulatedSchedule schedule(seed);
        for (const auto& grad : {call.dq, call.dk, call.dv}) grad->Fill([] { return NAN; });
        EXPECT_OK(call.Run(stream));
        return std::array{call.dq->ReadStorage(), call.dk->ReadStorage(), call.dv->ReadStorage()};
      };
      const auto first = bits_under(0);
      for (const int64_t seed : {1, 2}) EXPECT_TRUE(bits_under(seed) == first) << "schedule " << seed;
    }
  });
}

}  // namespace
}  // namespace foothill::test
