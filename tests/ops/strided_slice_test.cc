// The copy kernels and the refusals. test_strided_slice.py checks the indexing rules against NumPy.
#include <cstring>
#include <limits>
#include <span>

#include "aclnnop/aclnn_strided_slice.h"
#include "support/device.h"
#include "support/tensor.h"

namespace foothill::test {
namespace {

struct SliceCall {
  Shape begin;
  Shape end;
  Shape steps;
  int64_t ellipsis = 0;
  int64_t shrink = 0;
  int64_t open_ends = 0;
  int64_t new_axes = 0;

  int Run(const aclTensor* self, aclTensor* out, aclrtStream stream) const {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    const int status =
        aclnnStridedSliceGetWorkspaceSize(self, IntArray(begin).get(), IntArray(end).get(), IntArray(steps).get(), 0,
                                          open_ends, ellipsis, new_axes, shrink, out, &size, &executor);
    return status != 0 ? status : LaunchAndWait(aclnnStridedSlice, size, executor, stream);
  }
};

// Takes every `step`th element of an axis, from the first or, for a negative step, from the last.
struct SteppedAxis {
  int64_t size;
  int64_t step;
  int64_t self_stride;
  int64_t out_stride;

  int64_t count() const { return (size - 1) / std::abs(step) + 1; }
  int64_t first() const { return step > 0 ? 0 : size - 1; }
};

void CopyByIndex(std::byte* to, const std::byte* from, std::span<const SteppedAxis> axes, int64_t bytes) {
  const SteppedAxis& axis = axes.front();
  for (int64_t index = 0, count = axis.count(); index < count; ++index) {
    std::byte* target = to + index * axis.out_stride * bytes;
    const std::byte* source = from + (axis.first() + index * axis.step) * axis.self_stride * bytes;
    if (axes.size() > 1) {
      CopyByIndex(target, source, axes.subspan(1), bytes);
    } else {
      std::memcpy(target, source, bytes);
    }
  }
}

// Compares all of the output's storage, so the gaps and the bytes before it count too.
void CheckSteppedCopy(aclDataType type, const std::vector<SteppedAxis>& axes, int64_t offset, aclrtStream stream) {
  SliceCall call;
  call.open_ends = -1;
  Shape shape;
  Shape strides;
  Shape out_shape;
  Shape out_strides;
  for (const SteppedAxis& axis : axes) {
    call.begin.push_back(axis.first());
    call.end.push_back(0);
    call.steps.push_back(axis.step);
    shape.push_back(axis.size);
    strides.push_back(axis.self_stride);
    out_shape.push_back(axis.count());
    out_strides.push_back(axis.out_stride);
  }
  const auto bytes = static_cast<int64_t>(aclDataTypeSize(type));
  const DeviceTensor self(type, shape, strides);
  const DeviceTensor out(type, out_shape, out_strides, offset);
  std::vector<std::byte> input = self.ReadStorage();
  uint32_t state = 1;
  for (std::byte& byte : input) byte = static_cast<std::byte>((state = state * 1664525 + 1013904223) >> 24);
  ASSERT_OK(aclrtMemcpy(self.storage(), input.size(), input.data(), input.size(), ACL_MEMCPY_HOST_TO_DEVICE));
  std::vector<std::byte> expected = out.ReadStorage();
  CopyByIndex(&expected[offset * bytes], input.data(), axes, bytes);

  ASSERT_OK(call.Run(self.get(), out.get(), stream));
  EXPECT_EQ(std::memcmp(out.ReadStorage().data(), expected.data(), expected.size()), 0)
      << bytes << "-byte " << testing::PrintToString(std::vector{shape, strides, call.steps, out_strides});
}

Shape SliceTestStrides(const Shape& shape, Random& random) {
  if (random.Chance(0.4)) return ScatteredStrides(shape, random);
  Shape strides(shape.size(), 1);
  for (auto axis = std::ssize(shape) - 2; axis >= 0; --axis) strides[axis] = strides[axis + 1] * shape[axis + 1];
  return strides;
}

using StridedSliceOnEveryPath = DeviceTest;

TEST_F(StridedSliceOnEveryPath, CopiesRandomViews) {
  Random random(5);
  for (int round = 0; round < 400 && !HasFailure(); ++round) {
    Shape shape(random.Between(1, 4));
    for (int64_t& size : shape) size = random.Between(1, 4);
    for (int turn = 0; turn < 2; ++turn) shape[random.Between(0, std::ssize(shape) - 1)] = random.Between(8, 90);
    std::vector<SteppedAxis> axes;
    Shape counts;
    for (const int64_t stride : SliceTestStrides(shape, random)) {
      axes.push_back({shape[axes.size()], random.OneOf<int64_t>({1, 1, 1, 1, -1, -1, 2, 3, -2, 7}), stride, 0});
      if (random.Chance(0.03)) axes.back().self_stride = 0;
      counts.push_back(axes.back().count());
    }
    if (random.Chance(0.3)) {  // the input's first axis becomes the innermost
      axes.push_back(axes.front());
      counts.push_back(counts.front());
      axes.erase(axes.begin());
      counts.erase(counts.begin());
    }
    const Shape out_strides = SliceTestStrides(counts, random);
    for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis].out_stride = out_strides[axis];
    CheckSteppedCopy(random.OneOf({ACL_UINT8, ACL_BF16, ACL_FLOAT, ACL_INT64}), axes, random.Between(0, 9), stream);
  }
}

// Many blocks with remainders, on all threads, and an output that is written past the caches.
TEST_F(StridedSliceOnEveryPath, CopiesLargeViews) {
  CheckSteppedCopy(ACL_INT64, {{2101, 1, 1001, 1001}, {1001, -1, 1, 1}}, 3, stream);
  CheckSteppedCopy(ACL_BF16, {{3, 1, 500000, 500000}, {601, -1, 1, 803}, {801, 1, 603, 1}}, 1, stream);
}

using StridedSlice = DeviceTest;

TEST_F(StridedSlice, RefusesWhatThePageForbids) {
  const DeviceTensor self(ACL_FLOAT, {4, 3});
  const DeviceTensor out(ACL_FLOAT, {2, 2});
  const SliceCall good{{1, 1}, {3, 3}, {1, 1}};
  const auto refused = [&](const SliceCall& call, const DeviceTensor& from, const DeviceTensor& to, const char* text) {
    EXPECT_REFUSED(call.Run(from.get(), to.get(), stream), 161002, text);
  };
  refused(good, {ACL_DOUBLE, {4, 3}}, {ACL_DOUBLE, {2, 2}}, "self is DOUBLE, expected one of INT8");
  refused(good, self, {ACL_INT32, {2, 2}}, "out is INT32, expected FLOAT");
  refused(good, {ACL_FLOAT, Shape(9, 1)}, out, "at most 8 dims");
  refused({{1, 1}, {3}, {1, 1}}, self, out, "have 2, 1 and 2 entries");
  refused({{1, 1}, {3, 3}, {1, 0}, 2}, self, out, "strides[1] is 0");
  refused({{1, 1}, {3, 3}, {1, 1}, 1 | std::numeric_limits<int64_t>::min()}, self, out, "at most one bit");
  refused({{1, 1}, {3, 3}, {-1, 1}, 1, 1}, self, out, "strides[0] is -1, expected a positive");
  refused({{1, 1, 0}, {3, 3, 1}, {1, 1, 1}}, self, out, "index 3 axes, but self is [4,3]");
  refused({{-5, 1}, {3, 3}, {1, 1}, 0, 1}, self, out, "begin[0] is -5");
  refused({{1, 3}, {3, 3}, {1, 1}, 0, 2}, self, out, "begin[1] is 3");
  refused(good, self, {ACL_FLOAT, {4}}, "out is [4], expected [2,2]");
  refused({}, self, out, "out is [2,2], expected [4,3]");
  refused(good, self, {ACL_FLOAT, {2, 2}, {0, 1}}, "must not overlap");
  EXPECT_TRUE(out.Untouched());
}

TEST_F(StridedSlice, RefusesNulls) {
  const DeviceTensor tensor(ACL_FLOAT, {1});
  const auto one = IntArray({1});
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  for (const std::string name : {"self", "begin", "end", "strides", "out", "workspaceSize", "executor"}) {
    const auto unless = [&](const char* null, auto* pointer) { return name == null ? nullptr : pointer; };
    EXPECT_REFUSED(aclnnStridedSliceGetWorkspaceSize(unless("self", tensor.get()), unless("begin", one.get()),
                                                     unless("end", one.get()), unless("strides", one.get()), 0, 0, 0, 0,
                                                     0, unless("out", tensor.get()), unless("workspaceSize", &size),
                                                     unless("executor", &executor)),
                   161001, name + " is null");
  }
}

// A shrunk axis kept as size 1, one element under another rank, an empty input with any output, and 9 dims.
void RunUnportableSlices(const std::function<void(int status)>& check) {
  const Device device;
  const DeviceTensor self(ACL_INT32, {2, 2});
  const DeviceTensor row(ACL_INT32, {1, 2});
  self.Write({1, 2, 3, 4});
  check(SliceCall{{1}, {0}, {1}, 0, 1}.Run(self.get(), row.get(), device.stream));
  check(SliceCall{{1, 1}, {2, 2}, {1, 1}}.Run(self.get(), DeviceTensor(ACL_INT32, {}).get(), device.stream));
  check(SliceCall{}.Run(DeviceTensor(ACL_INT32, {0, 2}).get(), row.get(), device.stream));
  const DeviceTensor deep(ACL_INT32, {1, 1, 1, 1, 1, 1, 1, 2, 2});
  const SliceCall seven_new_axes{.begin = Shape(7, 0), .end = Shape(7, 0), .steps = Shape(7, 1), .new_axes = 127};
  check(seven_new_axes.Run(self.get(), deep.get(), device.stream));
  EXPECT_TRUE(deep.Untouched() || deep.Read() == self.Read());
  EXPECT_TRUE(row.Untouched() || row.Read() == std::vector<double>({3, 4}));
}

TEST(StridedSliceSettings, UnportableOutputsWarn) {
  InFreshProcess(
      {{"ASCEND_GLOBAL_LOG_LEVEL", "3"}}, [] { RunUnportableSlices([](int status) { EXPECT_OK(status); }); },
      testing::ContainsRegex("keeps a shrunk axis.*another rank.*self is empty.*more than 8 dims"));
}

TEST(StridedSliceSettings, StrictModeRefusesThem) {
  InFreshProcess({{"FOOTHILL_STRICT", "1"}},
                 [] { RunUnportableSlices([](int status) { EXPECT_REFUSED(status, 161002, "out"); }); });
}

int SliceOnThisChip() {
  const Device device;
  return SliceCall{}.Run(DeviceTensor(ACL_INT8, {}).get(), DeviceTensor(ACL_INT8, {}).get(), device.stream);
}

TEST(StridedSliceSettings, OnlyA950Slices) {
  InFreshProcess({{"FOOTHILL_SOC", "Ascend950PR_9599"}}, [] { EXPECT_OK(SliceOnThisChip()); });
  InFreshProcess({{"FOOTHILL_SOC", "Ascend910B3"}},
                 [] { EXPECT_REFUSED(SliceOnThisChip(), 161002, "product not supported"); });
}

}  // namespace
}  // namespace foothill::test
