#include <thread>

#include "support/device.h"
#include "support/gate.h"

namespace foothill::test {
namespace {

class Streams : public DeviceTest {
 protected:
  void SetLater(int value, aclrtStream queue) const { EXPECT_OK(aclrtMemsetAsync(cell.storage(), 1, value, 1, queue)); }

  static bool IsIdle(aclrtStream queue) {
    aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
    EXPECT_OK(aclrtStreamQuery(queue, &status));
    return status == ACL_STREAM_STATUS_COMPLETE;
  }

  static bool HasPassed(aclrtEvent event) {
    aclrtEventRecordedStatus status{};
    EXPECT_OK(aclrtQueryEventStatus(event, &status));
    return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
  }

  const DeviceTensor cell{ACL_UINT8, {1}};
};

TEST_F(Streams, RunLaterAndInOrder) {
  Gate gate;
  gate.Hold(stream);
  for (int value = 1; value <= 100; ++value) SetLater(value, stream);
  EXPECT_FALSE(IsIdle(stream));
  EXPECT_TRUE(cell.Untouched());  // aclrtMemcpy waits for no stream
  gate.Open();
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_TRUE(IsIdle(stream));
  EXPECT_EQ(cell.Read()[0], 100);
}

TEST_F(Streams, DoNotWaitForEachOther) {
  const Gate gate;
  gate.Hold(stream);
  SetLater(7, nullptr);
  ASSERT_OK(aclrtSynchronizeStream(nullptr));
  EXPECT_EQ(cell.Read()[0], 7);
  EXPECT_FALSE(IsIdle(stream));
}

TEST_F(Streams, TimeOutsExpireAndLoseNothing) {
  Gate gate;
  aclrtEvent event = nullptr;
  ASSERT_OK(aclrtCreateEvent(&event));
  gate.Hold(stream);
  SetLater(7, stream);
  ASSERT_OK(aclrtRecordEvent(event, stream));
  EXPECT_REFUSED(aclrtSynchronizeStreamWithTimeout(stream, 1), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "time-out");
  EXPECT_REFUSED(aclrtSynchronizeDeviceWithTimeout(1), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "time-out");
  EXPECT_REFUSED(aclrtSynchronizeEventWithTimeout(event, 1), ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, "time-out");
  EXPECT_REFUSED(aclrtSynchronizeStreamWithTimeout(stream, -2), ACL_ERROR_RT_PARAM_INVALID, "timeout is -2");
  gate.Open();
  EXPECT_OK(aclrtSynchronizeDeviceWithTimeout(-1));
  EXPECT_EQ(cell.Read()[0], 7);
  EXPECT_OK(aclrtDestroyEvent(event));
}

TEST_F(Streams, DestroyWaitsAndForceCancels) {
  aclrtStream doomed = nullptr;
  ASSERT_OK(aclrtCreateStreamWithConfig(&doomed, 0, ACL_STREAM_FAST_LAUNCH));
  Gate gate;
  gate.Hold(stream);
  gate.Hold(doomed);
  SetLater(7, stream);
  const DeviceTensor dropped(ACL_UINT8, {1});
  ASSERT_OK(aclrtMemsetAsync(dropped.storage(), 1, 0, 1, doomed));
  ASSERT_OK(aclrtDestroyStreamForce(doomed));
  gate.Open();
  ASSERT_OK(aclrtDestroyStream(stream));
  EXPECT_EQ(cell.Read()[0], 7);
  EXPECT_TRUE(dropped.Untouched());
  EXPECT_REFUSED(aclrtDestroyStream(stream), ACL_ERROR_RT_INVALID_HANDLE, "not a live stream");
  EXPECT_REFUSED(aclrtDestroyStream(nullptr), ACL_ERROR_INVALID_PARAM, "stream is null");
}

TEST_F(Streams, DestroyWaitsInAForcedResetIfNoPeerIsNeeded) {
  Gate gate;
  ASSERT_OK(aclrtSetDevice(3));
  gate.Hold(nullptr);
  SetLater(7, nullptr);
  ASSERT_OK(aclrtSetDevice(0));
  std::thread reset([] { EXPECT_OK(aclrtResetDeviceForce(3)); });
  std::this_thread::sleep_for(std::chrono::milliseconds(1200));  // longer than a collective is given
  gate.Open();
  reset.join();
  EXPECT_EQ(cell.Read()[0], 7);
}

TEST_F(Streams, AWaitKeepsTheRecordThatCameBeforeIt) {
  Gate gate;
  aclrtEvent event = nullptr;
  aclrtStream third = nullptr;
  ASSERT_OK(aclrtCreateStream(&third));
  ASSERT_OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
  EXPECT_TRUE(HasPassed(event));
  gate.Hold(stream);
  SetLater(1, stream);
  ASSERT_OK(aclrtRecordEvent(event, stream));
  EXPECT_FALSE(HasPassed(event));
  ASSERT_OK(aclrtStreamWaitEvent(nullptr, event));
  SetLater(2, nullptr);

  ASSERT_OK(aclrtRecordEvent(event, third));
  ASSERT_OK(aclrtSynchronizeEvent(event));
  EXPECT_TRUE(HasPassed(event));
  ASSERT_OK(aclrtDestroyEvent(event));
  EXPECT_FALSE(IsIdle(nullptr));
  gate.Open();
  ASSERT_OK(aclrtSynchronizeStream(nullptr));
  EXPECT_EQ(cell.Read()[0], 2);
}

TEST_F(Streams, EventsMeasureTheWorkBetweenThem) {
  aclrtEvent start = nullptr;
  aclrtEvent end = nullptr;
  float ms = 0;
  ASSERT_OK(aclrtCreateEvent(&start));
  ASSERT_OK(aclrtCreateEventWithFlag(&end, ACL_EVENT_TIME_LINE));
  EXPECT_REFUSED(aclrtEventElapsedTime(&ms, start, end), ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, "never recorded");
  Gate gate;
  ASSERT_OK(aclrtRecordEvent(start, stream));
  ASSERT_OK(aclrtSynchronizeEvent(start));
  gate.Hold(stream);
  ASSERT_OK(aclrtRecordEvent(end, stream));
  EXPECT_REFUSED(aclrtSynchronizeEventWithTimeout(end, 5), ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, "time-out");
  EXPECT_REFUSED(aclrtEventElapsedTime(&ms, start, end), ACL_ERROR_RT_EVENT_NOT_COMPLETE, "endEvent");
  gate.Open();
  ASSERT_OK(aclrtSynchronizeEvent(end));
  ASSERT_OK(aclrtEventElapsedTime(&ms, start, end));
  EXPECT_GE(ms, 5);
  EXPECT_REFUSED(aclrtStreamWaitEvent(stream, end), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ACL_EVENT_SYNC");
  EXPECT_OK(aclrtDestroyEvent(start));
  EXPECT_OK(aclrtDestroyEvent(end));
}

TEST_F(Streams, OnlySyncEventsReset) {
  aclrtEvent event = nullptr;
  aclrtEvent plain = nullptr;
  ASSERT_OK(aclrtCreateEventWithFlag(&event, ACL_EVENT_SYNC));
  ASSERT_OK(aclrtCreateEvent(&plain));
  ASSERT_OK(aclrtRecordEvent(event, stream));
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_TRUE(HasPassed(event));
  ASSERT_OK(aclrtResetEvent(event, stream));
  EXPECT_FALSE(HasPassed(event));
  EXPECT_REFUSED(aclrtResetEvent(plain, stream), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "aclrtCreateEventWithFlag");
  EXPECT_OK(aclrtDestroyEvent(event));
  EXPECT_OK(aclrtDestroyEvent(plain));
  EXPECT_REFUSED(aclrtRecordEvent(event, stream), ACL_ERROR_RT_INVALID_HANDLE, "not a live event");
}

}  // namespace
}  // namespace foothill::test
