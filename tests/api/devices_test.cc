#include <thread>

#include "support/device.h"

namespace foothill::test {
namespace {

int CurrentDevice() {
  int32_t device = -1;
  EXPECT_OK(aclrtGetDevice(&device));
  return device;
}

aclrtContext CurrentContext() {
  aclrtContext context = nullptr;
  EXPECT_OK(aclrtGetCurrentContext(&context));
  return context;
}

TEST(Devices, NumbersAreChecked) {
  uint32_t count = 0;
  ASSERT_OK(aclrtGetDeviceCount(&count));
  EXPECT_EQ(count, 8);
  EXPECT_REFUSED(aclrtSetDevice(8), ACL_ERROR_RT_INVALID_DEVICEID, "deviceId is 8");
  EXPECT_REFUSED(aclrtSetDevice(-1), ACL_ERROR_RT_INVALID_DEVICEID, "deviceId is -1");
  EXPECT_REFUSED(aclrtGetDeviceCount(nullptr), ACL_ERROR_INVALID_PARAM, "aclrtGetDeviceCount: count is null");
}

TEST(Devices, TheLastResetFreesTheDefaultContext) {
  aclrtStream stream = nullptr;
  ASSERT_OK(aclrtSetDevice(3));
  ASSERT_OK(aclrtSetDevice(3));
  ASSERT_OK(aclrtCreateStream(&stream));
  ASSERT_OK(aclrtResetDevice(3));
  EXPECT_OK(aclrtSynchronizeStream(stream));
  ASSERT_OK(aclrtResetDevice(3));
  EXPECT_REFUSED(aclrtSynchronizeStream(stream), ACL_ERROR_RT_CONTEXT_NULL, "destroyed or reset");
  const Device other;
  EXPECT_REFUSED(aclrtSynchronizeStream(stream), ACL_ERROR_RT_INVALID_HANDLE, "not a live stream");
}

TEST_F(DeviceTest, EachThreadSetsItsOwnDevice) {
  std::thread([&, shared = CurrentContext()] {
    int32_t device = 0;
    EXPECT_REFUSED(aclrtGetDevice(&device), ACL_ERROR_RT_CONTEXT_NULL, "aclrtSetDevice");
    EXPECT_OK(aclrtSetDevice(0));
    EXPECT_EQ(CurrentContext(), shared);
    EXPECT_OK(aclrtSetDevice(5));
    EXPECT_EQ(CurrentDevice(), 5);
    EXPECT_OK(aclrtResetDevice(5));
  }).join();
  EXPECT_EQ(CurrentDevice(), 0);
}

TEST_F(DeviceTest, AContextCarriesItsDeviceAndOwnsItsStreams) {
  aclrtContext first = CurrentContext();
  aclrtContext second = nullptr;
  ASSERT_OK(aclrtCreateContext(&second, 2));
  EXPECT_EQ(CurrentDevice(), 2);
  EXPECT_REFUSED(aclrtDestroyStream(stream), ACL_ERROR_RT_STREAM_CONTEXT, "not current");
  std::thread([&] {
    EXPECT_OK(aclrtSetCurrentContext(second));
    EXPECT_EQ(CurrentDevice(), 2);
  }).join();
  ASSERT_OK(aclrtDestroyContext(second));
  EXPECT_REFUSED(aclrtSetCurrentContext(second), ACL_ERROR_RT_INVALID_HANDLE, "not a live context");
  EXPECT_REFUSED(aclrtSetCurrentContext(stream), ACL_ERROR_RT_INVALID_HANDLE, "not a live context");
  EXPECT_REFUSED(aclrtDestroyContext(first), ACL_ERROR_RT_PARAM_INVALID, "default");
  ASSERT_OK(aclrtSetCurrentContext(first));
  EXPECT_EQ(CurrentDevice(), 0);
}

TEST_F(DeviceTest, PeersReachEachOther) {
  int32_t can = 0;
  ASSERT_OK(aclrtDeviceCanAccessPeer(&can, 0, 1));
  EXPECT_EQ(can, 1);
  EXPECT_OK(aclrtDeviceEnablePeerAccess(1, 0));
  EXPECT_OK(aclrtDeviceDisablePeerAccess(1));
  EXPECT_OK(aclrtDeviceEnablePeerAccess(0, 0));
  EXPECT_REFUSED(aclrtDeviceDisablePeerAccess(0), ACL_ERROR_INVALID_PARAM, "peerDeviceId is 0");
  EXPECT_REFUSED(aclrtDeviceEnablePeerAccess(1, 4), ACL_ERROR_INVALID_PARAM, "flags is 4");
}

TEST(RecentErrors, AreNewestFirstPerThreadAndTakenOnce) {
  TakeErrors();
  aclrtSetDevice(100);
  aclrtSetDevice(200);
  std::thread([] { EXPECT_EQ(aclGetRecentErrMsg(), nullptr); }).join();
  EXPECT_THAT(TakeErrors(), testing::ContainsRegex("is 200.*\n.*is 100"));
  EXPECT_EQ(aclGetRecentErrMsg(), nullptr);
}

}  // namespace
}  // namespace foothill::test
