#include <thread>

#include "support/device_array.h"
#include "support/float_add.h"
#include "support/latch.h"
#include "support/virtual_range.h"

namespace foothill::test {
namespace {

class VirtualMemory : public DeviceTest {
 protected:
  static void Put(void* to, const std::vector<float>& values) {
    EXPECT_OK(aclrtMemcpy(to, 4 * values.size(), values.data(), 4 * values.size(), ACL_MEMCPY_HOST_TO_DEVICE));
  }

  static std::vector<float> Get(const void* from, size_t count) {
    std::vector<float> values(count, -1);
    EXPECT_OK(aclrtMemcpy(values.data(), 4 * count, from, 4 * count, ACL_MEMCPY_DEVICE_TO_HOST));
    return values;
  }

  VirtualRange range{2};
};

TEST(VirtualMemoryWithNoDevice, HasAGranularity) {
  std::thread([] {
    aclrtPhysicalMemProp properties = PropertiesOfDevice(1);
    size_t granularity = 0;
    EXPECT_OK(aclrtMemGetAllocationGranularity(&properties, ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED, &granularity));
    EXPECT_EQ(granularity, kGranule);
  }).join();
}

TEST_F(VirtualMemory, ATensorSpansBlocks) {
  ASSERT_OK(range.Map(2, 0) + range.Map(3, 1));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(range.start) % kGranule, 0);
  const DeviceArray<float> addend({10, 20, 30, 40});
  Put(range.at(3) - 8, {1, 2, 3, 4});
  ASSERT_OK(AddFloats(range.at(3) - 8, addend.at(), 4, stream) + aclrtSynchronizeStream(stream));
  EXPECT_THAT(Get(range.at(3) - 8, 4), testing::ElementsAre(11, 22, 33, 44));
  EXPECT_OK(aclrtUnmapMem(range.at(2)) + aclrtUnmapMem(range.at(3)));
  range.GiveBack();
}

TEST_F(VirtualMemory, ABlockKeepsItsContentsAtAnyAddress) {
  ASSERT_OK(range.Map(0, 0) + range.Map(1, 1));
  Put(range.at(0), {1});
  Put(range.at(1), {2});
  ASSERT_OK(aclrtUnmapMem(range.at(0)) + aclrtUnmapMem(range.at(1)));
  ASSERT_OK(range.Map(0, 1) + range.Map(1, 0));
  ASSERT_OK(range.Map(2, 0));
  for (const auto& [granule, value] : {std::pair(0, 2), {1, 1}, {2, 1}}) {
    EXPECT_EQ(Get(range.at(granule), 1)[0], value);
    EXPECT_OK(aclrtUnmapMem(range.at(granule)));
  }
  range.GiveBack();
}

TEST_F(VirtualMemory, QueuedWorkOutlivesTheTeardown) {
  ASSERT_OK(range.Map(0, 0) + range.Map(1, 1));
  const DeviceArray<float> sum({10, 20});
  Put(range.at(1) - 4, {1, 2});
  Latch latch(stream);
  ASSERT_OK(AddFloats(sum.at(), range.at(1) - 4, 2, stream));
  EXPECT_OK(aclrtUnmapMem(range.at(0)) + aclrtUnmapMem(range.at(1)));
  range.GiveBack();
  latch.Open();
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_THAT(sum.Read(), testing::ElementsAre(11, 22));
}

TEST_F(VirtualMemory, ANewMappingWaitsForTheUsersOfTheOld) {
  ASSERT_OK(range.Map(0, 0) + range.Map(1, 1));
  const DeviceArray<float> sum(std::vector<float>{10});
  Put(range.at(0), {1});
  Put(range.at(1), {2});
  Latch latch(stream);
  ASSERT_OK(AddFloats(sum.at(), range.at(0), 1, stream));
  ASSERT_OK(aclrtUnmapMem(range.at(0)) + aclrtUnmapMem(range.at(1)));
  auto mapped = std::async(std::launch::async, [&] { return range.Map(0, 1); });
  EXPECT_EQ(mapped.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  latch.Open();
  ASSERT_OK(mapped.get() + aclrtSynchronizeStream(stream));
  EXPECT_EQ(sum.Read()[0], 11);
  EXPECT_EQ(Get(range.at(0), 1)[0], 2);
  EXPECT_OK(aclrtUnmapMem(range.at(0)));
  range.GiveBack();
}

TEST_F(VirtualMemory, AGraphFollowsTheMappingOfEachLaunch) {
  ASSERT_OK(range.Map(0, 0) + range.Map(1, 1));
  const DeviceArray<float> sum(std::vector<float>{10});
  Put(range.at(0), {1});
  Put(range.at(1), {2});
  aclmdlRI graph = nullptr;
  ASSERT_OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  ASSERT_OK(AddFloats(sum.at(), range.at(0), 1, stream));
  ASSERT_OK(aclmdlRICaptureEnd(stream, &graph));
  ASSERT_OK(aclmdlRIExecuteAsync(graph, stream));
  ASSERT_OK(aclrtUnmapMem(range.at(0)) + aclrtUnmapMem(range.at(1)));
  EXPECT_REFUSED(aclmdlRIExecuteAsync(graph, stream), ACL_ERROR_INVALID_PARAM, "not mapped now");
  ASSERT_OK(range.Map(0, 1));
  ASSERT_OK(aclmdlRIExecuteAsync(graph, stream));
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_EQ(sum.Read()[0], 13);
  EXPECT_OK(aclmdlRIDestroy(graph) + aclrtUnmapMem(range.at(0)));
  range.GiveBack();
}

TEST_F(VirtualMemory, BadRequestsAreRefused) {
  constexpr int kInvalid = ACL_ERROR_INVALID_PARAM;
  void* made = nullptr;
  aclrtPhysicalMemProp properties = PropertiesOfDevice(0);
  EXPECT_REFUSED(aclrtReserveMemAddress(&made, 0, 0, nullptr, 0), kInvalid, "size is 0");
  EXPECT_REFUSED(aclrtReserveMemAddress(&made, 1, 64, nullptr, 0), kInvalid, "alignment is 64");
  EXPECT_REFUSED(aclrtReserveMemAddress(&made, 1, 0, nullptr, 2), kInvalid, "flags is 2");
  EXPECT_REFUSED(aclrtReserveMemAddress(&made, 1, 0, range.start, 0), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "expectPtr");
  EXPECT_REFUSED(aclrtReserveMemAddress(&made, size_t{1} << 48, 0, nullptr, 0), ACL_ERROR_RT_MEMORY_ALLOCATION,
                 "cannot");
  EXPECT_REFUSED(aclrtMallocPhysical(&made, 4096, &properties, 0), kInvalid, "multiple of the granularity");
  EXPECT_REFUSED(aclrtMallocPhysical(&made, size_t{1} << 47, &properties, 0), ACL_ERROR_RT_MEMORY_ALLOCATION, "cannot");
  properties.location.id = 99;
  EXPECT_REFUSED(aclrtMallocPhysical(&made, kGranule, &properties, 0), ACL_ERROR_RT_INVALID_DEVICEID, "is 99");
  properties.location.type = ACL_MEM_LOCATION_TYPE_HOST;
  EXPECT_REFUSED(aclrtMallocPhysical(&made, kGranule, &properties, 0), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "location");
  EXPECT_EQ(made, nullptr);

  ASSERT_OK(range.Map(1, 0));
  EXPECT_REFUSED(range.Map(1, 1), ACL_ERROR_RT_PARAM_INVALID, "overlap the mapping");
  EXPECT_REFUSED(range.Map(4, 1), ACL_ERROR_RT_PARAM_INVALID, "one reserved range");
  EXPECT_REFUSED(aclrtMapMem(range.at(2) + 4096, kGranule, 0, range.blocks[1], 0), ACL_ERROR_RT_PARAM_INVALID,
                 "multiple");
  EXPECT_REFUSED(aclrtMapMem(range.at(2), 4096, 0, range.blocks[1], 0), ACL_ERROR_RT_PARAM_INVALID, "size is 4096");
  EXPECT_REFUSED(aclrtMapMem(range.at(2), kGranule, 0, stream, 0), ACL_ERROR_RT_INVALID_HANDLE, "aclrtDrvMemHandle");
  EXPECT_REFUSED(aclrtUnmapMem(range.at(0)), ACL_ERROR_RT_MEMORY_FREE, "not the start of a mapping");
  EXPECT_REFUSED(aclrtFree(range.at(1)), ACL_ERROR_RT_MEMORY_FREE, "not the start of a live block");
  EXPECT_REFUSED(aclrtReleaseMemAddress(range.start), ACL_ERROR_RT_MEMORY_FREE, "still has a mapping");
  EXPECT_OK(aclrtUnmapMem(range.at(1)));
  range.GiveBack();
  EXPECT_REFUSED(aclrtReleaseMemAddress(range.start), ACL_ERROR_RT_MEMORY_FREE, "not the start of a reserved range");
}

}  // namespace
}  // namespace foothill::test
