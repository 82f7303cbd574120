#include <random>

#include "support/device_array.h"

namespace foothill::test {
namespace {

using RowCopies = DeviceTest;

TEST_F(RowCopies, MoveTheRowsAndLeaveTheGaps) {
  for (uint64_t seed = 0; seed < 12 * TestRounds(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const size_t width = 1 + random() % 200;
    const size_t height = 1 + random() % 9;
    const size_t to_pitch = width + random() % 2 * (random() % 200);
    const size_t from_pitch = width + random() % 2 * (random() % 200);
    std::vector<uint8_t> from((height - 1) * from_pitch + width);
    for (uint8_t& byte : from) byte = random() % 255;
    std::vector<uint8_t> to(height * to_pitch, 255);
    std::vector<uint8_t> expected = to;
    for (size_t index = 0; index < width * height; ++index) {
      expected[index / width * to_pitch + index % width] = from[index / width * from_pitch + index % width];
    }

    const auto kind = static_cast<aclrtMemcpyKind>(1 + seed % 3);
    const DeviceArray<uint8_t> device_from(from);
    const DeviceArray<uint8_t> device_to(to);
    void* const target = kind == ACL_MEMCPY_DEVICE_TO_HOST ? to.data() : device_to.at();
    const void* const source = kind == ACL_MEMCPY_HOST_TO_DEVICE ? from.data() : device_from.at();
    ASSERT_OK(seed % 2 == 0 ? aclrtMemcpy2d(target, to_pitch, source, from_pitch, width, height, kind)
                            : aclrtMemcpy2dAsync(target, to_pitch, source, from_pitch, width, height, kind, stream));
    ASSERT_OK(kind == ACL_MEMCPY_DEVICE_TO_DEVICE ? aclrtSynchronizeStream(stream) : 0);
    EXPECT_EQ(kind == ACL_MEMCPY_DEVICE_TO_HOST ? to : device_to.Read(), expected);
  }
}

TEST_F(RowCopies, BadShapesAreRefused) {
  const DeviceArray<uint8_t> block(16);
  const std::vector<uint8_t> host(16);
  const auto upload = [&](size_t to_pitch, size_t from_pitch, size_t width, size_t height) {
    return aclrtMemcpy2dAsync(block.at(), to_pitch, host.data(), from_pitch, width, height, ACL_MEMCPY_HOST_TO_DEVICE,
                              stream);
  };
  EXPECT_REFUSED(upload(3, 4, 4, 2), ACL_ERROR_RT_PARAM_INVALID, "dpitch is 3");
  EXPECT_REFUSED(upload(4, SIZE_MAX / 2, 4, 3), ACL_ERROR_RT_PARAM_INVALID, "spitch");
  EXPECT_REFUSED(upload(1, 1, 1, 5242881), ACL_ERROR_RT_PARAM_INVALID, "height is 5242881");
  EXPECT_OK(upload(4, 4, 0, 2) + upload(4, 4, 4, 0));
  EXPECT_REFUSED(aclrtMemcpy2d(block.at(), 8, block.at(2), 8, 4, 2, ACL_MEMCPY_DEFAULT), ACL_ERROR_INVALID_PARAM,
                 "overlaps");
  EXPECT_REFUSED(aclrtMemcpy2d(block.at(), 4, nullptr, 4, 4, 2, ACL_MEMCPY_DEFAULT), ACL_ERROR_INVALID_PARAM,
                 "src is null");
  EXPECT_THAT(block.Read(), testing::Each(255));
}

}  // namespace
}  // namespace foothill::test
