#include <cmath>

#include "support/device.h"
#include "support/sparse_scene.h"

namespace foothill::test {
namespace {

TEST(SparseExtensionsOnEveryPath, MatchTheReferenceOnRandomCases) {
  WithExtensions([](aclrtStream stream) {
    for (uint64_t seed = 0; seed < 25 * TestRounds() && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Random random(seed);
      SparseCase config = RandomExtendedCase(random);
      if (random.Chance(0.4)) config.page_size = random.OneOf({1, 7, 16, 16, 48, 128, 256});
      config.page_layout = random.OneOf({"PA_BBND", "PA_BNBD", "3-D", "4-D"});
      SparseScene(config, random).ExpectAccurate(stream);
    }
  });
}

TEST(SparseExtensionsOnEveryPath, HiddenKeysMayHoldNaN) {
  WithExtensions([](aclrtStream stream) {
    for (const int64_t queries : {2, 40}) {
      for (const int64_t mask_type : {1, 2}) {
        BlockSparseCall call = BlockSparseCall::Ones(1, queries, queries);
        call.mask_type = mask_type;
        if (mask_type == 1) {
          call.token_mask.emplace(ACL_BOOL, Shape{queries, queries}).Fill([&, index = 0]() mutable {
            const int64_t at = index++;
            return at % queries > at / queries ? 1 : 0;
          });
        }
        // Only the last query sees the last key.
        const int64_t clean = (queries - 1) * 64;
        call.value->Fill([&, index = 0]() mutable { return index++ < clean ? 1 : NAN; });
        call.key->Fill([&, index = 0]() mutable { return index++ < clean ? 1 : INFINITY; });
        ASSERT_OK(call.Run(stream));
        const std::vector<double> output = call.output->Read();
        EXPECT_EQ(std::count(output.begin(), output.begin() + clean, 1.0), clean);
        EXPECT_TRUE(std::isnan(output.back()));
      }
    }
  });
}

// Two sequences of 40 and 9 keys, in a pool of six pages of 16.
BlockSparseCall SmallPagedCall() {
  Random random(1);
  return SparseScene({.query_lengths = {3, 3}, .key_lengths = {40, 9}, .page_size = 16}, random).call;
}

TEST(SparseExtensions, APageOutsideThePoolFailsTheLaunch) {
  for (const double id : {-1.0, 6.0, double{INT32_MAX}}) {
    WithExtensions([&](aclrtStream stream) {
      const BlockSparseCall call = SmallPagedCall();
      call.block_table->Write({0, 1, 2, id, 0, 0});
      EXPECT_REFUSED(call.Run(stream), ACL_ERROR_RT_AICORE_EXCEPTION,
                     "blockTable[1,0] is " + std::to_string(static_cast<int>(id)));
      EXPECT_EQ(call.output->Untouched(), !OnCuda());  // a GPU goes on with the other sequences
    });
  }
}

TEST(SparseExtensions, BadPagesAreRefused) {
  WithExtensions([](aclrtStream stream) {
    const auto run = [&](const std::function<void(BlockSparseCall&)>& change) {
      BlockSparseCall call = SmallPagedCall();
      change(call);
      return call.Run(stream);
    };
    EXPECT_OK(run([](auto& call) { call.query_lengths.reset(); }));
    EXPECT_REFUSED(run([](auto& call) { call.key_lengths.reset(); }), 161002, "actualSeqLengthsKv is null");
    EXPECT_REFUSED(run([](auto& call) { call.key_lengths = {49, 9}; }), 161002, "[0] is 49, expected 0 to 48");
    EXPECT_REFUSED(run([](auto& call) { call.page_size = 0; }), 161002, "blockSize is 0");
    EXPECT_REFUSED(run([](auto& call) { call.page_size = 32; }), 161002, "key is [6,16,1,64]");
    EXPECT_REFUSED(run([](auto& call) { call.key_layout = "PA_BNBD"; }), 161002, "[pages, Nk, blockSize, D]");
    EXPECT_REFUSED(run([](auto& call) { call.value.emplace(ACL_BF16, Shape{5, 16, 1, 64}); }), 161002, "value is");
    EXPECT_REFUSED(run([](auto& call) { call.block_table.reset(); }), 161002, "needs a blockTable");
    EXPECT_REFUSED(run([](auto& call) { call.block_table.emplace(ACL_INT64, Shape{2, 3}); }), 161002, "INT32");
    EXPECT_REFUSED(run([](auto& call) { call.block_table.emplace(ACL_INT32, Shape{6}); }), 161002, "blockTable is [6]");
    EXPECT_REFUSED(run([](auto& call) { call.block_table.emplace(ACL_INT32, Shape{1, 3}); }), 161002, "2 rows");
  });
}

TEST(SparseExtensions, BadMasksAndSizesAreRefused) {
  WithExtensions([](aclrtStream stream) {
    const auto run = [&](int64_t type, int64_t before, int64_t after, const std::optional<DeviceTensor>& mask = {}) {
      BlockSparseCall call = BlockSparseCall::Ones(2, 5, 7);
      std::tie(call.mask_type, call.tokens_before, call.tokens_after, call.token_mask) =
          std::tie(type, before, after, mask);
      return call.Run(stream);
    };
    EXPECT_REFUSED(run(5, 0, 0), 161002, "maskType is 5");
    EXPECT_REFUSED(run(-1, 0, 0), 161002, "maskType is -1");
    EXPECT_REFUSED(run(1, 0, 0), 161002, "attenMask is null");
    EXPECT_REFUSED(run(0, 3, INT32_MAX), 161002, "use maskType 4");
    EXPECT_REFUSED(run(4, -3, 2), 161002, "leaves no key");
    EXPECT_REFUSED(run(4, INT64_MIN, INT64_MIN), 161002, "leaves no key");
    EXPECT_OK(run(4, -INT64_MAX, INT64_MAX));
    EXPECT_REFUSED(run(1, 0, 0, DeviceTensor(ACL_FLOAT16, {5, 7})), 161002, "attenMask is FLOAT16");
    for (const Shape& shape : {Shape{4, 7}, {5, 6}, {1, 5, 7}, {2, 1, 5, 7}, {1, 3, 5, 7}}) {
      EXPECT_REFUSED(run(1, 0, 0, DeviceTensor(ACL_INT8, shape)), 161002, "expected [>=5,>=7]");
    }
    EXPECT_REFUSED(run(3, 0, 0, DeviceTensor(ACL_INT8, {5, 7})), 161002, "maskType 3 reads none");
    EXPECT_OK(run(3, 0, 0, DeviceTensor(ACL_INT8, {2048, 2048})));

    BlockSparseCall call = BlockSparseCall::Ones(1, 5, 7);
    call.block_shape = {128, 24};
    EXPECT_REFUSED(call.Run(stream), 161002, "of 16");
    call.block_shape.reset();
    call.page_size = 16;
    EXPECT_REFUSED(call.Run(stream), 161002, "with no blockTable");
    call.page_size = 0;
    call.query.emplace(ACL_FLOAT16, Shape{1, 1, 5, 257});
    EXPECT_REFUSED(call.Run(stream), 161002, "from 1 to 256");
  });
}

TEST(SparseExtensions, AreOffByDefaultAndTheMessageSaysHowToTurnThemOn) {
  const Device device;
  const Shape lengths = {5};
  for (SparseCase config : {SparseCase{.type = ACL_FLOAT},
                            {.size = 80},
                            {.block_keys = 16},
                            {.mask_type = 2},
                            {.token_mask_rank = 2},
                            {.page_size = 16}}) {
    config.query_lengths = config.key_lengths = lengths;
    Random random(1);
    EXPECT_REFUSED(SparseScene(config, random).call.Run(device.stream), 161002, "FOOTHILL_EXTENSIONS=1");
  }
}

}  // namespace
}  // namespace foothill::test
