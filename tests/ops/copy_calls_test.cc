// The copy, fill and index operators' refusals, failed launches and special cases.
#include <algorithm>
#include <numeric>

#include "aclnnop_headers.h"
#include "support/device.h"
#include "support/direct_call.h"

namespace foothill::test::copy_calls {
namespace {

using direct::ElementsOf;
using direct::Filled;
using direct::Holding;
using direct::ScalarOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kNull = ACLNN_ERR_PARAM_NULLPTR;
constexpr int kInvalid = ACLNN_ERR_PARAM_INVALID;
constexpr int kFailed = ACL_ERROR_RT_AICORE_EXCEPTION;

// One float32 tensor, which no call reads.
std::shared_ptr<aclTensorList> ListOf(const Shape& shape) {
  aclTensor* member = aclCreateTensor(shape.data(), shape.size(), ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, shape.data(),
                                      shape.size(), nullptr);
  return {aclCreateTensorList(&member, 1), aclDestroyTensorList};
}

struct CopyCalls : DeviceTest {
  const DeviceTensor row = Holding({1, 2, 3});
  const DeviceTensor matrix = Filled({ACL_FLOAT, {2, 3}}, {1, 2, 3, 4, 5, 6});
  const DeviceTensor out{ACL_FLOAT, {2, 3}};

  void TearDown() override { EXPECT_THAT(matrix.Read(), ElementsAre(1, 2, 3, 4, 5, 6)); }
};

TEST_F(CopyCalls, NullArgumentsAreNamed) {
  EXPECT_REFUSED(CALL_ACLNN(Cast, nullptr, ACL_FLOAT, out), kNull, "aclnnCast: self is null");
  EXPECT_REFUSED(CALL_ACLNN(InplaceCopy, nullptr, row), kNull, "selfRef is null");
  EXPECT_REFUSED(CALL_ACLNN(Permute, matrix, nullptr, out), kNull, "dims is null");
  EXPECT_REFUSED(CALL_ACLNN(Cat, nullptr, 0, out), kNull, "tensors is null");
  EXPECT_REFUSED(CALL_ACLNN(InplaceFillScalar, out, nullptr), kNull, "value is null");
  EXPECT_REFUSED(CALL_ACLNN(GatherV2, matrix, 0, nullptr, out), kNull, "index is null");
  EXPECT_REFUSED(CALL_ACLNN(Tril, matrix, 0, nullptr), kNull, "out is null");
}

TEST_F(CopyCalls, BadTypesAreRefused) {
  EXPECT_REFUSED(CALL_ACLNN(Cast, matrix, ACL_FLOAT16, out), kInvalid,
                 "out is FLOAT, expected dtype, which is FLOAT16");
  EXPECT_REFUSED(CALL_ACLNN(InplaceCopy, out, DeviceTensor(ACL_COMPLEX64, {3})), kInvalid,
                 "src is COMPLEX64, expected");
  EXPECT_REFUSED(CALL_ACLNN(Triu, matrix, 0, DeviceTensor(ACL_INT32, {2, 3})), kInvalid,
                 "out is INT32, expected FLOAT");
  EXPECT_REFUSED(CALL_ACLNN(IndexSelect, matrix, 0, Holding({0, 1}), out), kInvalid,
                 "index is FLOAT, expected one of INT32");
  EXPECT_REFUSED(CALL_ACLNN(Cat, ListOf({3}), 0, DeviceTensor(ACL_INT32, {3})), kInvalid,
                 "tensors[0] is FLOAT and out is");
  EXPECT_TRUE(out.Untouched());
}

TEST_F(CopyCalls, BadShapesAreRefused) {
  const DeviceTensor two = Holding({0, 1}, ACL_INT32);
  EXPECT_REFUSED(CALL_ACLNN(Cast, row, ACL_FLOAT, out), kInvalid, "out is [2,3], expected [3]");
  EXPECT_REFUSED(CALL_ACLNN(InplaceCopy, row, matrix), kInvalid, "selfRef is [3], expected [2,3]");
  EXPECT_REFUSED(CALL_ACLNN(InplaceZero, DeviceTensor(ACL_FLOAT, {3}, {0})), kInvalid, "must not overlap");
  EXPECT_REFUSED(CALL_ACLNN(InplaceZero, DeviceTensor(ACL_FLOAT, Shape(9, 1))), kInvalid, "expected at most 8 dims");
  EXPECT_REFUSED(CALL_ACLNN(Permute, matrix, IntArray({1, -1}), out), kInvalid, "names dim 1 twice");
  EXPECT_REFUSED(CALL_ACLNN(Permute, matrix, IntArray({1, 0}), out), kInvalid, "out is [2,3], expected [3,2]");
  EXPECT_REFUSED(CALL_ACLNN(Slice, matrix, -3, 0, 1, 1, out), kInvalid, "dim is -3, which is no dim of [2,3]");
  EXPECT_REFUSED(CALL_ACLNN(Cat, ListOf({1, 3}), 0, out), kInvalid, "out is [2,3], expected 1 in dim 0");
  EXPECT_REFUSED(CALL_ACLNN(Cat, ListOf({3, 3}), 0, out), kInvalid, "out is [2,3], expected 3 in dim 0");
  EXPECT_REFUSED(CALL_ACLNN(Cat, ListOf({2, 2}), 0, out), kInvalid, "tensors[0] is [2,2], expected [2,3]");
  EXPECT_REFUSED(CALL_ACLNN(Repeat, matrix, IntArray({1}), out), kInvalid, "expected 2 to 8 entries");
  EXPECT_REFUSED(CALL_ACLNN(Roll, matrix, IntArray({1, 1}), IntArray({0}), out), kInvalid, "a shift for each dim");
  EXPECT_REFUSED(CALL_ACLNN(Tril, row, 0, row), kInvalid, "expected at least 2 dims");
  EXPECT_REFUSED(CALL_ACLNN(GatherV2, matrix, 1, two, out), kInvalid, "out is [2,3], expected [2,2]");
  EXPECT_REFUSED(CALL_ACLNN(InplaceIndexCopy, out, 1, two, matrix), kInvalid, "source is [2,3], expected [2,2]");
  EXPECT_REFUSED(CALL_ACLNN(RepeatInterleaveWithDim, matrix, two, 1, 3, out), kInvalid, "one for each of the 3 slices");
  EXPECT_REFUSED(CALL_ACLNN(Embedding, row, two, out), kInvalid, "weight is [3], expected 2 dims");
  EXPECT_TRUE(out.Untouched());
}

TEST_F(CopyCalls, BadNumbersAreRefused) {
  const auto one = ScalarOf(1.0F);
  EXPECT_REFUSED(CALL_ACLNN(Slice, matrix, 0, 0, 2, 0, out), kInvalid, "step is 0");
  EXPECT_REFUSED(CALL_ACLNN(Repeat, matrix, IntArray({1, INT64_MAX}), out), kInvalid, "within 2^48");
  EXPECT_REFUSED(CALL_ACLNN(RepeatInterleaveIntWithDim, matrix, -1, 0, 2, out), kInvalid, "repeats is -1");
  EXPECT_REFUSED(CALL_ACLNN(RepeatInterleaveIntWithDim, matrix, 1, 0, 3, out), kInvalid, "outputSize is 3, expected 2");
  EXPECT_REFUSED(CALL_ACLNN(ConstantPadNd, matrix, IntArray({1}), one, out), kInvalid, "expected at most 2 pairs");
  EXPECT_REFUSED(CALL_ACLNN(ConstantPadNd, matrix, IntArray({-2, -2}), one, out), kInvalid, "below 0");
  EXPECT_REFUSED(CALL_ACLNN(ReflectionPad1d, matrix, IntArray({3, -3}), out), kInvalid, "two counts below 3");
  EXPECT_REFUSED(CALL_ACLNN(InplaceIndexFillTensor, out, 0, IntArray({0, 2}), one), kInvalid, "index holds 2");
  EXPECT_REFUSED(CALL_ACLNN(Arange, one, one, ScalarOf(0.0F), out), kInvalid, "step is FLOAT(0)");
  EXPECT_REFUSED(CALL_ACLNN(Arange, one, ScalarOf(-5.0F), one, out), kInvalid, "does not lead from start");
  EXPECT_REFUSED(CALL_ACLNN(Arange, one, ScalarOf(6.0F), one, out), kInvalid, "expected 5 elements");
  EXPECT_TRUE(out.Untouched());
}

TEST_F(CopyCalls, AValueMustFitAnIntegerType) {
  const DeviceTensor bytes(ACL_UINT8, {1});
  for (const float value : {256.0F, -1.0F, 1e30F, NAN}) {
    EXPECT_REFUSED(CALL_ACLNN(InplaceFillScalar, bytes, ScalarOf(value)), kInvalid, "outside the range of UINT8");
  }
  ASSERT_OK(CALL_ACLNN(InplaceFillScalar, bytes, ScalarOf(255.9F)));
  EXPECT_THAT(bytes.Read(), ElementsAre(255));

  const DeviceTensor wide(ACL_UINT64, {1});
  const auto highest_bit = ScalarOf(uint64_t{1} << 63, ACL_UINT64);
  EXPECT_REFUSED(CALL_ACLNN(InplaceFillScalar, wide, ScalarOf(-1, ACL_INT32)), kInvalid, "outside the range");
  EXPECT_REFUSED(CALL_ACLNN(InplaceFillScalar, DeviceTensor(ACL_INT64, {1}), highest_bit), kInvalid,
                 "outside the range");
  for (const auto& value : {highest_bit, ScalarOf(0x1p63F)}) {
    ASSERT_OK(CALL_ACLNN(InplaceZero, wide) + CALL_ACLNN(InplaceFillScalar, wide, value));
    EXPECT_THAT(ElementsOf<uint64_t>(wide), ElementsAre(uint64_t{1} << 63));
  }
}

TEST_F(CopyCalls, ArangeTakesALengthOfEitherPrecisionAndKeepsIntegersExact) {
  // 0.3F / 0.1F is 3 in float32, and a little more in float64.
  for (const int64_t length : {3, 4}) {
    EXPECT_OK(CALL_ACLNN(Arange, ScalarOf(0.0F), ScalarOf(0.3F), ScalarOf(0.1F), DeviceTensor(ACL_FLOAT, {length})));
  }
  const auto whole = [](int64_t value) { return ScalarOf(value, ACL_INT64); };
  const DeviceTensor range(ACL_INT64, {3});
  ASSERT_OK(CALL_ACLNN(Arange, whole(INT64_MAX), whole(INT64_MIN), whole(-INT64_MAX), range));
  EXPECT_THAT(ElementsOf<int64_t>(range), ElementsAre(INT64_MAX, 0, -INT64_MAX));
}

TEST_F(CopyCalls, ATensorOfNoDimsHasDimZero) {
  const DeviceTensor single = Filled({ACL_FLOAT, {}}, {7});
  const DeviceTensor zero = Filled({ACL_INT32, {}}, {0});
  const DeviceTensor result(ACL_FLOAT, {});
  ASSERT_OK(CALL_ACLNN(IndexSelect, single, 0, zero, result));
  EXPECT_THAT(result.Read(), ElementsAre(7));
  ASSERT_OK(CALL_ACLNN(InplaceIndexFillTensor, single, -1, IntArray({0}), ScalarOf(8.0F)));
  ASSERT_OK(CALL_ACLNN(InplaceIndexCopy, result, 0, zero, single));
  EXPECT_THAT(result.Read(), ElementsAre(8));
}

TEST_F(CopyCalls, AnIndexOutOfRangeFailsTheLaunch) {
  for (const double bad : {2.0, -3.0, 1e9}) {
    const DeviceTensor index = Holding({1, bad}, ACL_INT32);
    EXPECT_REFUSED(CALL_ACLNN(GatherV2, matrix, 0, index, out), kFailed, "element 1 of index is ");
    EXPECT_REFUSED(CALL_ACLNN(InplaceIndexCopy, out, 0, index, matrix), kFailed, "outside a dim of size 2");
  }
  const DeviceTensor negative = Holding({-1, 0}, ACL_INT32);
  EXPECT_REFUSED(CALL_ACLNN(IndexSelect, matrix, 0, negative, out), kFailed, "element 0 of index is -1");
  EXPECT_REFUSED(CALL_ACLNN(Embedding, matrix, negative, out), kFailed, "element 0 of indices is -1");
  EXPECT_REFUSED(CALL_ACLNN(InplaceIndexCopy, out, 0, negative, matrix), kFailed, "element 0 of index is -1");
  EXPECT_REFUSED(CALL_ACLNN(GatherV2, DeviceTensor(ACL_FLOAT, {0, 3}), 0, negative, out), kFailed, "a dim of size 0");

  // Its low half is in range.
  const DeviceTensor wide(ACL_INT64, {2});
  ASSERT_OK(CALL_ACLNN(InplaceFillScalar, wide, ScalarOf(0x1p32F)));
  EXPECT_REFUSED(CALL_ACLNN(GatherV2, matrix, 0, wide, out), kFailed, "is 4294967296");
  EXPECT_TRUE(OnCuda() || out.Untouched());
  ASSERT_OK(CALL_ACLNN(GatherV2, matrix, 0, negative, out));
  EXPECT_THAT(out.Read(), ElementsAre(4, 5, 6, 1, 2, 3));
}

TEST_F(CopyCalls, CountsMustAddUpToTheOutput) {
  for (const std::vector<double>& counts : {std::vector{1.0, 0.0}, {1, 2}, {3, -1}, {-1, 3}, {2}, {2e9, 2e9}}) {
    EXPECT_REFUSED(CALL_ACLNN(RepeatInterleaveWithDim, matrix, Holding(counts, ACL_INT32), 0, 2, out), kFailed,
                   "add up to 2");
  }
  EXPECT_TRUE(OnCuda() || out.Untouched());
}

// Enough for several threads, with short slices and with long ones, and with many equal indices.
TEST_F(CopyCalls, ManySlices) {
  Random random(1);
  for (const auto& [count, width] : {std::pair<int64_t, int64_t>{40000, 1}, {500, 300}}) {
    const DeviceTensor index(ACL_INT32, {count});
    const std::vector<double> places = index.Fill([&, last = count - 1] { return random.Between(0, last); });
    const DeviceTensor table(ACL_INT32, {count, width});
    const std::vector<double> values = table.Fill([next = 0]() mutable { return next++; });
    std::vector<double> gathered;
    std::vector<double> scattered(values.size(), -1);  // the poison
    for (int64_t slice = 0; slice < count; ++slice) {
      const auto place = static_cast<int64_t>(places[slice]);
      gathered.insert(gathered.end(), &values[place * width], &values[place * width] + width);
      std::copy_n(&values[slice * width], width, &scattered[place * width]);
    }
    const DeviceTensor result(ACL_INT32, {count, width});
    ASSERT_OK(CALL_ACLNN(InplaceIndexCopy, result, 0, index, table));
    EXPECT_TRUE(result.Read() == scattered);
    ASSERT_OK(CALL_ACLNN(IndexSelect, table, 0, index, result));
    EXPECT_TRUE(result.Read() == gathered);
  }
}

// Such an output is written past the caches.
TEST_F(CopyCalls, OutputsOfManyMegabytes) {
  constexpr int64_t kWidth = 1025;
  Random random(2);
  const DeviceTensor table(ACL_INT32, {3, kWidth});
  table.Fill([next = 0]() mutable { return next++; });
  const DeviceTensor index(ACL_INT32, {4096});
  const std::vector<double> places = index.Fill([&] { return random.Between(0, 2); });
  const DeviceTensor result(ACL_INT32, {4096, kWidth});
  ASSERT_OK(CALL_ACLNN(GatherV2, table, 0, index, result));
  std::vector<int32_t> expected(places.size() * kWidth);
  for (size_t slice = 0; slice < places.size(); ++slice) {
    std::iota(&expected[slice * kWidth], &expected[slice * kWidth] + kWidth,
              static_cast<int32_t>(places[slice]) * kWidth);
  }
  EXPECT_TRUE(ElementsOf<int32_t>(result) == expected);
}

TEST(CopyProcess, CheckedModeLetsSelfRefStartOutUnwritten) {
  const auto body = [] {
    const Device device;
    const DeviceTensor row = Holding({1, 2});
    const DeviceTensor index = Holding({1, 0}, ACL_INT32);
    const auto on_fresh_memory = [](const std::function<int(const DeviceTensor&)>& call) {
      void* fresh = nullptr;
      EXPECT_OK(aclrtMalloc(&fresh, 2 * sizeof(float), ACL_MEM_MALLOC_HUGE_FIRST));
      const DeviceTensor self(ACL_FLOAT, {2});
      EXPECT_OK(aclSetRawTensorAddr(self.get(), fresh));
      EXPECT_OK(call(self));
      EXPECT_OK(aclrtFree(fresh));
    };
    on_fresh_memory([&](const DeviceTensor& self) { return CALL_ACLNN(InplaceCopy, self, row); });
    on_fresh_memory([&](const DeviceTensor& self) { return CALL_ACLNN(InplaceZero, self); });
    on_fresh_memory([&](const DeviceTensor& self) { return CALL_ACLNN(InplaceIndexCopy, self, 0, index, row); });
    EXPECT_OK(CALL_ACLNN(Cast, row, ACL_FLOAT, row));
    EXPECT_NE(CALL_ACLNN(Roll, row, IntArray({1}), IntArray({0}), row), 0);
    EXPECT_THAT(TakeErrors(), HasSubstr("out overlaps the input x"));
  };
  InFreshProcess({{"FOOTHILL_CHECK", "1"}}, body);
}

}  // namespace
}  // namespace foothill::test::copy_calls
