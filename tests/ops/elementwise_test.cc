// Every row of the elementwise table, against its reference.
#include <algorithm>
#include <bit>
#include <cstring>

#include "support/device.h"
#include "support/direct_call.h"
#include "support/elementwise_scene.h"

namespace foothill::test {
namespace {

class ElementwiseOnEveryPath : public DeviceTest, public testing::WithParamInterface<ElementwiseDoors> {
 protected:
  void CheckSeeds(uint64_t seeds, const std::function<Shape(Random&)>& draw_shape) {
    for (uint64_t seed = 0; seed < seeds * TestRounds() && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      Random random(seed * kElementwiseRows.size() + (GetParam().row - kElementwiseRows.data()));
      const Shape shape = draw_shape(random);
      CheckRandomElementwiseCall(GetParam(), shape, /*dense=*/seed % 3 == 1, random, stream);
    }
  }
};

TEST_P(ElementwiseOnEveryPath, AnyRankTypeAndLayout) {
  CheckSeeds(12, [](Random& random) {
    Shape shape(random.Between(0, random.Chance(0.3) ? 8 : 3));
    for (int64_t& dim : shape) dim = random.Chance(0.02) ? 0 : random.Between(1, shape.size() > 3 ? 3 : 6);
    if (!shape.empty() && shape.size() <= 3 && random.Chance(0.5)) shape.back() = random.Between(7, 70);
    return shape;
  });
}

TEST_P(ElementwiseOnEveryPath, LongRows) {
  CheckSeeds(1, [](Random& random) { return Shape{random.Between(1, 3), random.OneOf({129, 512, 777, 1024})}; });
}

INSTANTIATE_TEST_SUITE_P(, ElementwiseOnEveryPath, testing::ValuesIn(kElementwiseDoors),
                         [](const auto& each) { return std::string(each.param.row->name); });

using LargeElementwiseOnEveryPath = DeviceTest;

// How a loop is shared and walked does not depend on its functor.
TEST_F(LargeElementwiseOnEveryPath, EnoughForSeveralThreads) {
  using enum ElementwiseOperator;
  for (uint64_t seed = 0; seed < 4 * TestRounds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Random random(seed);
    const ElementwiseDoors& doors =
        kElementwiseDoors[static_cast<size_t>(random.OneOf({kAdd, kInplaceMul, kEqTensor}))];
    const int64_t columns = random.OneOf({5, 100, 1001});
    CheckRandomElementwiseCall(doors, {3, 12000 / columns + 1, columns}, /*dense=*/seed % 3 == 1, random, stream);
  }
}

// Such an output is written past the caches, in whole lines. These rows start at every alignment.
TEST_F(LargeElementwiseOnEveryPath, OutputsOfManyMegabytes) {
  constexpr int64_t kColumns = 4099;
  constexpr int64_t kPitch = kColumns + 2;
  const DeviceTensor row(ACL_FLOAT, {kColumns});
  const std::vector<double> values = row.Fill([next = 0]() mutable { return next++; });
  const auto check = [&]<class T>(T poison, aclDataType type) {
    constexpr int64_t kRows = (16 << 20) / sizeof(T) / kColumns + 1;
    const DeviceTensor out(type, {kRows, kColumns}, {kPitch, 1});
    const DeviceTensor repeated(ACL_FLOAT, out.shape(), {0, 1});
    ASSERT_OK(aclSetRawTensorAddr(repeated.get(), row.storage()));
    ASSERT_OK(type == ACL_FLOAT ? CALL_ACLNN(Abs, repeated, out) : CALL_ACLNN(Cast, repeated, type, out));
    std::vector<T> expected(values.begin(), values.end());
    expected.resize(kPitch, poison);
    const std::vector<std::byte> bytes = out.ReadStorage();
    for (size_t first = 0; first < bytes.size(); first += kPitch * sizeof(T)) {
      ASSERT_EQ(std::memcmp(&bytes[first], expected.data(), std::min(kPitch * sizeof(T), bytes.size() - first)), 0);
    }
  };
  check(std::bit_cast<float>(-1), ACL_FLOAT);
  check(int64_t{-1}, ACL_INT64);
}

}  // namespace
}  // namespace foothill::test
