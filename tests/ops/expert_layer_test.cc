#include "aclnn/opdev/op_errno.h"
#include "aclnnop/aclnn_all_to_all_all_gather_batch_matmul.h"
#include "support/expert_scene.h"

namespace foothill::test {
namespace {

using Storage = ExpertCase::Storage;

void CheckBothHalves(const Grid& grid, const ExpertCase& c) {
  for (const bool second : {false, true}) ExpertScene(grid, c, second).Check();
}

void CheckDrawnLayers(const Grid& grid, int count, int64_t most_tokens, int64_t most_width) {
  Random random(grid.ep * 100 + grid.tp);
  for (int index = 0; index < count; ++index) CheckBothHalves(grid, ExpertCase::Drawn(random, most_tokens, most_width));
}

// More chunks than the workspace has room for, with a short last one: cut by tokens, and by experts.
void CheckLongPipelines(const Grid& grid) {
  CheckBothHalves(grid, {ACL_BF16, 1, 1, 2, 97, 256, 3, 2, true});
  CheckBothHalves(grid, {ACL_FLOAT16, 0, 2, 9, 16, 257, 3, 3, false});
}

TEST(ExpertLayerOnEveryPath, DrawnShapesAndOptions) {
  OnThreads(4, [](const Rank& self) { CheckDrawnLayers(Grid(self, 2, 2), 24, 12, 40); });
}

// Around the matmul's limits: thin and not, several panels across, several along the depth, and several blocks of rows.
TEST(ExpertLayerOnEveryPath, ProductsOfManyPanels) {
  OnThreads(4, [](const Rank& self) {
    const Grid grid(self, 2, 2);
    for (const aclDataType type : {ACL_FLOAT16, ACL_BF16}) {
      for (const Storage storage : {Storage::kPlain, Storage::kTransposedWeight}) {
        ExpertScene(grid, {type, 1, 1, 1, 1, 21, 531, 2, true, storage}).Check();
        ExpertScene(grid, {type, 0, 4, 1, 7, 35, 1203, 3, false, storage}).Check();
        ExpertScene(grid, {type, 0, 4, 1, 13, 1031, 5, 3, true, storage}).Check();
      }
      CheckBothHalves(grid, {type, 1, 3, 1, 135, 5, 67, 2, true});
      CheckBothHalves(grid, {type, 1, 0, 2, 8, 1, 1, 2, true});
    }
  });
}

TEST(ExpertLayerOnEveryPath, ActivationsKeepTheirLimitsAndNaN) {
  OnThreads(4, [](const Rank& self) {
    const Grid grid(self, 2, 2);
    for (const int64_t act_type : {1, 2, 3, 4}) {
      ExpertScene scene(grid, {ACL_BF16, 1, act_type, 1, 1, 1, 5, 2});
      scene.bias.value().Write({0x1p100, -0x1p100, INFINITY, -INFINITY, NAN});
      ASSERT_OK(scene.Launch(self.stream));
      ASSERT_OK(self.Synchronize());
      std::vector<double> row = scene.output.value().Read();
      row.resize(5);
      EXPECT_THAT(row, testing::ElementsAre(0x1p100, 0, INFINITY, 0, testing::IsNan())) << act_type;
    }
  });
}

TEST(ExpertLayer, GridsInBothNumberings) {
  OnCluster({.ranks = 8}, [](const Rank& self) {
    for (const bool ep_first : {false, true}) {
      CheckDrawnLayers(Grid(self, 4, 2, ep_first), 5, 5, 12);
      CheckDrawnLayers(Grid(self, 2, 4, ep_first), 5, 5, 12);
    }
  });
  // Ranks of one process take larger chunks.
  OnCluster({.ranks = 4},
            [](const Rank& self) { CheckBothHalves(Grid(self, 2, 2), {ACL_BF16, 1, 1, 3, 257, 64, 3, 2, true}); });
}

TEST(ExpertLayer, SixtyFourRanks) {
  OnCluster({.ranks = 64}, [](const Rank& self) {
    for (const bool ep_first : {false, true}) {
      CheckBothHalves(Grid(self, 8, 8, ep_first),
                      {ep_first ? ACL_BF16 : ACL_FLOAT16, ep_first ? 0 : 1, 1, 1, 1, 4, 4, 2, true});
    }
    CheckBothHalves(Grid(self, 32, 2), {ACL_BF16, 1, 2, 1, 1, 4, 4});
    CheckBothHalves(Grid(self, 2, 32), {ACL_FLOAT16, 0, 3, 1, 1, 2, 2});
  });
}

TEST(ExpertLayer, OtherWorldSizesAreAnExtension) {
  OnCluster({.ranks = 3, .variables = {{"FOOTHILL_EXTENSIONS", "1"}}}, [](const Rank& self) {
    CheckDrawnLayers(Grid(self, 3, 1), 3, 5, 12);
    CheckDrawnLayers(Grid(self, 1, 3), 3, 5, 12);
  });
}

class ExpertLayerAcross : public testing::TestWithParam<Cluster> {};

TEST_P(ExpertLayerAcross, MatchesTheUnshardedLayer) {
  OnCluster(GetParam(), [](const Rank& self) {
    if (self.size == 8) CheckDrawnLayers(Grid(self, 2, 4, /*ep_first=*/true), 4, 5, 12);
    const Grid grid(self, self.size / 2, 2);
    CheckDrawnLayers(grid, 6, 5, 12);
    if (GetParam().processes == 4 && !GetParam().two_hosts) CheckLongPipelines(grid);
  });
}

INSTANTIATE_TEST_SUITE_P(Clusters, ExpertLayerAcross,
                         testing::Values(Cluster{4, 4}, Cluster{8, 2}, Cluster{4, 4, Joining::kRankTable, true}),
                         NameOfCluster);

// Rank 0 sees only peers in its own process, and must still cut its chunks as the others do.
TEST(ExpertLayer, AGridThatIsUnevenlySpreadOverProcesses) {
  OnCluster({.ranks = 6, .processes = 2}, [](const Rank& self) {
    if (self.rank < 4) CheckBothHalves(Grid(self, 2, 2), {ACL_BF16, 1, 1, 1, 97, 256, 3});
  });
}

TEST(ExpertLayer, ARepeatableExecutorTakesANewTurnAndGivesTheSameBits) {
  OnThreads(4, [](const Rank& self) {
    const Grid grid(self, 2, 2);
    const ExpertScene scene(grid, {ACL_BF16, 1, 1, 2, 9, 33, 20});
    uint64_t bytes = 0;
    aclOpExecutor* executor = nullptr;
    ASSERT_OK(scene.Plan(&bytes, &executor));
    ASSERT_OK(aclSetAclOpExecutorRepeatable(executor));
    const DeviceTensor& output = scene.output.value();
    ASSERT_OK(LaunchAndWait(aclnnAlltoAllAllGatherBatchMatMul, bytes, executor, self.stream));
    const std::vector<double> first = output.Read();
    output.Fill([] { return NAN; });
    ASSERT_OK(LaunchAndWait(aclnnAlltoAllAllGatherBatchMatMul, bytes, executor, self.stream));
    EXPECT_EQ(output.Read(), first);
    EXPECT_OK(aclDestroyAclOpExecutor(executor));
  });
}

struct ExpertRefusal {
  std::string text;
  void (*spoil)(ExpertScene&);
  int code = ACLNN_ERR_PARAM_INVALID;
};

void Remake(std::optional<DeviceTensor>& tensor, const Shape& shape, aclDataType type = ACL_FLOAT16) {
  tensor.emplace(type, shape);
}

// The first operator has x [2,2,6], weight [1,6,4] and outputs [1,8,4]; the second x [1,8,4], weight [1,4,6], out
// [2,2,6].
void ExpectExpertRefusals(bool second, const std::vector<ExpertRefusal>& refusals) {
  OnThreads(4, [&](const Rank& self) {
    const Grid grid(self, 2, 2);
    if (self.rank != 0) return;
    for (const ExpertRefusal& refusal : refusals) {
      ExpertScene scene(grid, {}, second);
      refusal.spoil(scene);
      EXPECT_REFUSED(scene.Launch(self.stream), refusal.code, refusal.text);
    }
  });
}

TEST(ExpertLayer, RefusalsOfBothOperators) {
  static const std::string too_long(128, 'g');
  for (const bool second : {false, true}) {
    ExpectExpertRefusals(
        second,
        {{"x is null", [](ExpertScene& s) { s.x.reset(); }, ACLNN_ERR_PARAM_NULLPTR},
         {"weight is null", [](ExpertScene& s) { s.weight.reset(); }, ACLNN_ERR_PARAM_NULLPTR},
         {"ut is null", [](ExpertScene& s) { s.output.reset(); }, ACLNN_ERR_PARAM_NULLPTR},
         {"groupEp is null", [](ExpertScene& s) { s.group_ep = nullptr; }, ACLNN_ERR_PARAM_NULLPTR},
         {"groupTp is null", [](ExpertScene& s) { s.group_tp = nullptr; }, ACLNN_ERR_PARAM_NULLPTR},
         {"groupEp has 0 characters", [](ExpertScene& s) { s.group_ep = ""; }},
         {"groupTp has 128 characters", [](ExpertScene& s) { s.group_tp = too_long.c_str(); }},
         {"expected two groups", [](ExpertScene& s) { s.group_tp = s.group_ep; }},
         {R"(groupEp is "a\nb", which names no communicator of device 0)", [](ExpertScene& s) { s.group_ep = "a\nb"; }},
         {"x is FLOAT, expected", [](ExpertScene& s) { Remake(s.x, {2, 2, 6}, ACL_FLOAT); }},
         {"weight is BF16, expected FLOAT16", [](ExpertScene& s) { Remake(s.weight, {1, 6, 4}, ACL_BF16); }},
         {"bias is FLOAT, expected FLOAT16", [](ExpertScene& s) { Remake(s.bias, {1, 4}, ACL_FLOAT); }},
         {"ut is BF16, expected FLOAT16",
          [](ExpertScene& s) { Remake(s.output, Shape(s.output.value().shape()), ACL_BF16); }},
         {"ShardType is 2", [](ExpertScene& s) { s.shard_type = 2; }},
         {"epWorldSize is 0", [](ExpertScene& s) { s.ep = 0; }},
         {"epWorldSize is 1, expected 2, 4, 8, 16 or 32 (FOOTHILL_EXTENSIONS", [](ExpertScene& s) { s.ep = 1; }},
         {"tpWorldSize is 3", [](ExpertScene& s) { s.tp = 3; }},
         {"tpWorldSize is 64", [](ExpertScene& s) { s.tp = 64; }},
         {"x is [4,6], expected 3 dims", [](ExpertScene& s) { Remake(s.x, {4, 6}); }},
         {"weight is [6,4], expected 3 dims", [](ExpertScene& s) { Remake(s.weight, {6, 4}); }},
         {"ut is [32], expected 3 dims", [](ExpertScene& s) { Remake(s.output, {32}); }},
         {"weight is [2,6,4], expected", [](ExpertScene& s) { Remake(s.weight, {2, 6, 4}); }},
         {"weight is [1,0,0], expected no empty dim", [](ExpertScene& s) { Remake(s.weight, {1, 0, 0}); }},
         {"bias is [4], expected", [](ExpertScene& s) { Remake(s.bias, {4}); }},
         {"bias is [1,2,4], expected", [](ExpertScene& s) { Remake(s.bias, {1, 2, 4}); }}});
  }
}

TEST(ExpertLayer, RefusalsOfEachOperator) {
  ExpectExpertRefusals(
      false,
      {{"actType is 5", [](ExpertScene& s) { s.act_type = 5; }},
       {"actType is -1", [](ExpertScene& s) { s.act_type = -1; }},
       {"x is [2,0,6], expected no empty dim", [](ExpertScene& s) { Remake(s.x, {2, 0, 6}); }},
       {"E to be a multiple of epWorldSize", [](ExpertScene& s) { Remake(s.x, {3, 2, 6}); }},
       {"E is 514, expected 2 to 512", [](ExpertScene& s) { Remake(s.x, {514, 1, 1}); }},
       {"E/ep is 33, expected 1 to 32", [](ExpertScene& s) { Remake(s.x, {66, 1, 1}); }},
       {"H is 65536", [](ExpertScene& s) { Remake(s.x, {2, 1, 65536}); }},
       {"M/tp is 65536", [](ExpertScene& s) { Remake(s.weight, {1, 6, 65536}); }},
       {"weight is [1,6,4], expected [1,12,4]", [](ExpertScene& s) { s.shard_type = 0; }},
       {"y1Out is [1,4,4], expected [1,8,4]", [](ExpertScene& s) { Remake(s.output, {1, 4, 4}); }},
       {"y2Out is [1,8,4], expected [1,8,6]", [](ExpertScene& s) { Remake(s.gathered, {1, 8, 4}); }},
       {"y2Out is BF16", [](ExpertScene& s) { Remake(s.gathered, {1, 8, 6}, ACL_BF16); }},
       {"y3Out is [1,8,6], expected [1,8,4]", [](ExpertScene& s) { Remake(s.preactivation, {1, 8, 6}); }},
       {"must not overlap", [](ExpertScene& s) { s.output.emplace(ACL_FLOAT16, Shape{1, 8, 4}, Shape{0, 1, 1}); }},
       {"y3Out is given, expected null when actType is 0",
        [](ExpertScene& s) {
          s.act_type = 0;
          Remake(s.preactivation, {1, 8, 4});
        }},
       {"bias is BF16, expected FLOAT",
        [](ExpertScene& s) {
          for (auto* tensor : {&s.x, &s.weight, &s.bias}) Remake(*tensor, {1, 1, 4}, ACL_BF16);
        }},
       {"groupTp has 2 ranks, but its world size is given as 4", [](ExpertScene& s) {
          s.tp = 4;
          Remake(s.x, {2, 1, 6});
        }}});
  ExpectExpertRefusals(true,
                       {{"x is [1,4,4], expected [1,8,4]", [](ExpertScene& s) { Remake(s.x, {1, 4, 4}); }},
                        {"bias is [1,4], expected [1,1,6] or [1,6]", [](ExpertScene& s) { Remake(s.bias, {1, 4}); }}});
}

TEST(ExpertLayer, StridesAreRefusedWhenStrict) {
  OnCluster({.ranks = 4, .variables = {{"FOOTHILL_STRICT", "1"}}}, [](const Rank& self) {
    const Grid grid(self, 2, 2);
    CheckBothHalves(grid, {.bias_rank = 3, .extra_outputs = true});
    EXPECT_REFUSED(ExpertScene(grid, {.storage = Storage::kTransposedWeight}).Launch(self.stream),
                   ACLNN_ERR_PARAM_INVALID, "only contiguous tensors");
  });
}

}  // namespace
}  // namespace foothill::test
