// What the operators on rows refuse, and what holds for all of them.
#include <cmath>
#include <set>

#include "support/plain_row_call.h"
#include "support/row_calls.h"
#include "support/row_scene.h"

namespace foothill::test::row_calls {
namespace {

using testing::HasSubstr;

struct RowRefusals : DeviceTest {
  RowScene scene{0, stream};
};

DeviceTensor Of(const Shape& shape, aclDataType type = ACL_FLOAT) { return {type, shape}; }

#define EXPECT_INVALID(text, ...) EXPECT_REFUSED(RUN_ROWS(scene, __VA_ARGS__), ACLNN_ERR_PARAM_INVALID, text)

TEST_F(RowRefusals, NullHandlesAndOtherTypes) {
  for (const std::string_view name : kRowCallNames) {
    SCOPED_TRACE(name);
    int handles = 0;
    ASSERT_OK(PlanPlainRowCall(name, ACL_FLOAT, -1, &handles));
    int optional = 0;
    for (int handle = 0; handle < handles; ++handle) {
      const int status = PlanPlainRowCall(name, ACL_FLOAT, handle);
      if (status == 0) {
        ++optional;
      } else {
        EXPECT_REFUSED(status, ACLNN_ERR_PARAM_NULLPTR, "is null");
      }
    }
    EXPECT_EQ(optional, name == "aclnnLayerNorm" ? 4 : name == "aclnnGroupNorm" ? 2 : 0);
    EXPECT_REFUSED(PlanPlainRowCall(name, ACL_DOUBLE), ACLNN_ERR_PARAM_INVALID, "is DOUBLE, expected");
  }
}

TEST_F(RowRefusals, Reductions) {
  const DeviceTensor x = Of({2, 3});
  EXPECT_INVALID("dims is -3, expected -2 to 1", ReduceSum, x, IntArray({-3}), false, ACL_FLOAT, Of({3}));
  EXPECT_INVALID("names dim 1 twice", ReduceSum, x, IntArray({1, -1}), false, ACL_FLOAT, Of({2}));
  EXPECT_INVALID("out is [3], expected [2,1]", Mean, x, IntArray({1}), false, ACL_FLOAT, Of({3}));
  EXPECT_INVALID("out is [3,2], expected [2,3,1]", Mean, Of({2, 3, 4}), IntArray({2}), false, ACL_FLOAT, Of({3, 2}));
  EXPECT_INVALID("expected dtype, which is INT32", ReduceSum, x, IntArray({1}), false, ACL_INT32, Of({2}));
  EXPECT_INVALID("must not overlap", ReduceSum, x, IntArray({1}), false, ACL_FLOAT, DeviceTensor(ACL_FLOAT, {2}, {0}));
  EXPECT_INVALID("at most 8 dims", Cumsum, Of(Shape(9, 1)), 0, ACL_FLOAT, Of(Shape(9, 1)));
  EXPECT_INVALID("out is INT32, expected one of INT64", Argsort, x, 0, false, Of({2, 3}, ACL_INT32));
  EXPECT_INVALID("cannot hold the indices", ArgMax, DeviceTensor(ACL_FLOAT, {int64_t{1} << 32}, {0}), 0, false,
                 Of({}, ACL_INT32));
  float nan = NAN;
  const std::shared_ptr<aclScalar> power(aclCreateScalar(&nan, ACL_FLOAT), aclDestroyScalar);
  EXPECT_INVALID("pScalar is NaN", Norm, x, power, IntArray({0}), false, Of({3}));
}

TEST_F(RowRefusals, Norms) {
  const DeviceTensor x = Of({2, 6});
  EXPECT_INVALID("gamma is [2], expected the last", RmsNorm, x, Of({2}), 0.0, x, Of({2}));
  EXPECT_INVALID("rstdOut is [3], expected [2,1]", RmsNorm, x, Of({6}), 0.0, x, Of({3}));
  EXPECT_INVALID("rstdOut is FLOAT16", RmsNorm, x, Of({6}), 0.0, x, Of({2}, ACL_FLOAT16));
  EXPECT_INVALID("x2 is [6]", AddRmsNorm, x, Of({6}), Of({6}), 0.0, x, Of({2}), x);
  EXPECT_INVALID("xOut is BF16", AddRmsNorm, x, x, Of({6}), 0.0, x, Of({2}), Of({2, 6}, ACL_BF16));
  EXPECT_INVALID("normalizedShape is []", LayerNorm, x, IntArray({}), nullptr, nullptr, 0.0, x, nullptr, nullptr);
  EXPECT_INVALID("biasOptional is [2,6]", LayerNorm, x, IntArray({6}), nullptr, x, 0.0, x, nullptr, nullptr);
  EXPECT_INVALID("implMode is 3", LayerNormWithImplMode, x, IntArray({6}), nullptr, nullptr, 0.0, x, nullptr, nullptr,
                 3);
  EXPECT_INVALID("group is 4", GroupNorm, x, nullptr, nullptr, 2, 6, 1, 4, 0.0, x, Of({2, 4}), Of({2, 4}));
  EXPECT_INVALID("are 2, 3 and 2, expected 2, 6 and 1", GroupNorm, x, nullptr, nullptr, 2, 3, 2, 1, 0.0, x, Of({2}),
                 Of({2}));
  EXPECT_INVALID("out is [6,2]", Softmax, x, 0, Of({6, 2}));
  EXPECT_INVALID("features is [6], expected 2 dims", SoftmaxCrossEntropyWithLogits, Of({6}), Of({6}), Of({1}), Of({6}));
}

TEST_F(RowRefusals, GatesRotationsAndSystems) {
  const DeviceTensor x = Of({3, 6});
  EXPECT_INVALID("an even size along dim 0", SwiGlu, x, 0, Of({1, 6}));
  EXPECT_INVALID("approximate is 2", GeGluV3, x, 1, 2, true, Of({3, 3}), Of({3, 3}));
  EXPECT_INVALID("outGelu is [3,6]", GeGluV3, x, 1, 0, true, Of({3, 3}), x);
  EXPECT_INVALID("mode is 4", RotaryPositionEmbedding, x, x, x, 4, x);
  EXPECT_INVALID("a multiple of 4 in mode 2", RotaryPositionEmbedding, x, x, x, 2, x);
  EXPECT_INVALID("cos is [3,1]", RotaryPositionEmbedding, x, Of({3, 1}), x, 0, x);
  EXPECT_INVALID("sin is [2,6]", RotaryPositionEmbedding, x, x, Of({2, 6}), 0, x);
  EXPECT_INVALID("expected square matrices", TriangularSolve, x, x, false, false, false, x, x);
  EXPECT_INVALID("batch dims that broadcast", TriangularSolve, Of({2, 3, 1}), Of({4, 3, 3}), false, false, false, x, x);
}

TEST_F(RowRefusals, Pools) {
  const DeviceTensor x = Of({1, 1, 4, 4});
  const auto one = IntArray({1});
  const auto none = IntArray({});
  EXPECT_INVALID("kernelShape is [0]", MaxPool, x, IntArray({0}), one, 0, none, none, 0, x);
  EXPECT_INVALID("larger than the padded input", MaxPool, x, IntArray({5}), one, 0, none, none, 0, x);
  EXPECT_INVALID("autoPad is 1", MaxPool, x, one, one, 1, none, none, 0, x);
  EXPECT_INVALID("dilations is [2]", MaxPool, x, one, one, 0, none, IntArray({2}), 0, x);
  EXPECT_INVALID("out is [1,1,4,4], expected [1,1,2,2]", MaxPool, x, IntArray({2}), none, 0, none, none, 0, x);
  EXPECT_INVALID("at most half of kernelSize", AvgPool2d, x, one, one, one, false, true, 0, int8_t{0}, x);
  EXPECT_INVALID("cubeMathType is 4", AvgPool2d, x, one, one, IntArray({0}), false, true, 0, int8_t{4}, x);
  EXPECT_INVALID("outputSize is [1]", UpsampleNearest2d, x, one, x);
  EXPECT_INVALID("a height and a width", UpsampleNearest2d, Of({1, 1, 0, 4}), IntArray({4, 4}), x);
}

// The outputs come after the inputs, in the order of the parameters.
TEST_F(RowRefusals, ARepeatableExecutorTakesNewAddresses) {
  const RowTensor first = scene.Input(ACL_FLOAT, {2}, [] { return 3.0; });
  const DeviceTensor x = Of({2});
  const DeviceTensor later = Of({2});
  const DeviceTensor y = Of({2});
  const DeviceTensor rstd = Of({1});
  const DeviceTensor later_rstd = Of({1});
  x.Write({2, 2});
  later.Write({-4, 4});
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  ASSERT_OK(aclnnRmsNormGetWorkspaceSize(x.get(), first.get(), 0, y.get(), rstd.get(), &size, &executor));
  ASSERT_OK(aclSetAclOpExecutorRepeatable(executor));
  ASSERT_OK(LaunchAndWait(aclnnRmsNorm, size, executor, stream));
  ASSERT_OK(aclSetInputTensorAddr(executor, 0, later.get(), later.storage()));
  ASSERT_OK(aclSetOutputTensorAddr(executor, 1, later_rstd.get(), later_rstd.storage()));
  ASSERT_OK(LaunchAndWait(aclnnRmsNorm, size, executor, stream));
  EXPECT_EQ(y.Read(), (Values{-3, 3}));
  EXPECT_EQ((Values{rstd.Read()[0], later_rstd.Read()[0]}), (Values{0.5, 0.25}));
  EXPECT_OK(aclDestroyAclOpExecutor(executor));
}

TEST(RowProcess, StrictAndCheckedModesTakeWhatLlamaCppDoes) {
  const auto body = [] {
    const Device device;
    const RowScene scene(0, device.stream);
    const DeviceTensor x = Of({1, 2, 1, 4});
    const DeviceTensor gamma = Of({4});
    x.Write(Values(8, 1));
    gamma.Write(Values(4, 1));
    EXPECT_OK(RUN_ROWS(scene, RmsNorm, x, gamma, 0.0, x, Of({1, 2, 1})));
    EXPECT_OK(RUN_ROWS(scene, Softmax, x, 3, x));
    EXPECT_OK(RUN_ROWS(scene, RotaryPositionEmbedding, x, x, x, 1, x));
    EXPECT_OK(RUN_ROWS(scene, ReduceSum, gamma, IntArray({0}), false, ACL_FLOAT, Of({1})));
    EXPECT_INVALID("has or lacks dims of 1", ReduceSum, x, IntArray({3}), true, ACL_FLOAT, Of({2}));
  };
  InFreshProcess({{"FOOTHILL_STRICT", "1"}, {"FOOTHILL_CHECK", "1"}}, body, testing::Not(HasSubstr("overlaps")));
}

TEST(RowProcess, TheThreadCountChangesNoBit) {
  const auto report_bits = [] {
    const Device device;
    Random random(1);
    const RowScene scene(0, device.stream);
    const DeviceTensor x = Of({150, 1001});
    // Sizes far apart, so that even float64 sums depend on their order.
    Values values(150 * 1001);
    for (size_t index = 0; index < values.size(); ++index)
      values[index] = random.Normal() + (index % 2 == 0 ? 1e15 : -1e15) * (index % 1001 < 500 ? 1 : 0);
    x.Write(values);
    const std::array outputs = {Of({}), Of({1001}), Of({150, 1001}), Of({150, 1001}), Of({150, 1001})};
    EXPECT_OK(RUN_ROWS(scene, ReduceSum, x, IntArray({}), false, ACL_FLOAT, outputs[0]));
    EXPECT_OK(RUN_ROWS(scene, Mean, x, IntArray({0}), false, ACL_FLOAT, outputs[1]));
    EXPECT_OK(RUN_ROWS(scene, Cumsum, x, 1, ACL_FLOAT, outputs[2]));
    x.Fill([&] { return random.Normal(); });
    EXPECT_OK(RUN_ROWS(scene, Softmax, x, 1, outputs[3]));
    EXPECT_OK(RUN_ROWS(scene, LayerNorm, x, IntArray({1001}), nullptr, nullptr, 0.0, outputs[4], nullptr, nullptr));
    for (const DeviceTensor& output : outputs) {
      const std::vector<std::byte> bytes = output.ReadStorage();
      std::fprintf(stderr, "bits %zx\n",
                   std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
    }
  };
  std::set<std::string> reports;
  const auto record =
      testing::Truly([&](const std::string& report) { return reports.insert(report).first->starts_with("bits"); });
  for (const char* threads : {"1", "3"}) InFreshProcess({{"FOOTHILL_THREADS", threads}}, report_bits, record);
  EXPECT_EQ(reports.size(), 1);
}

#undef EXPECT_INVALID

}  // namespace
}  // namespace foothill::test::row_calls
