#include <pthread.h>

#include <thread>

#include "support/device_array.h"
#include "support/latch.h"

namespace foothill::test {
namespace {

class Callbacks : public DeviceTest {
 protected:
  Callbacks() { EXPECT_OK(aclrtMallocHost(reinterpret_cast<void**>(&pinned), 1)); }
  ~Callbacks() override { EXPECT_OK(aclrtFreeHost(pinned)); }

  // Queues work that leaves the value in `pinned`.
  void Deliver(int value) const {
    EXPECT_OK(aclrtMemsetAsync(cell.at(), 1, value, 1, stream));
    EXPECT_OK(aclrtMemcpyAsync(pinned, 1, cell.at(), 1, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  }

  static void Note(void* self) {
    auto& test = *static_cast<Callbacks*>(self);
    test.seen.push_back(*test.pinned);
    test.caller = pthread_self();
  }

  const DeviceArray<uint8_t> cell{1};
  uint8_t* pinned = nullptr;
  std::vector<int> seen;
  pthread_t caller{};
};

TEST_F(Callbacks, AHostFunctionRunsBetweenTheWorkAroundIt) {
  for (int value = 1; value <= 3; ++value) {
    Deliver(value);
    ASSERT_OK(aclrtLaunchHostFunc(stream, Note, this));
  }
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_THAT(seen, testing::ElementsAre(1, 2, 3));
  EXPECT_NE(caller, pthread_self());
}

TEST_F(Callbacks, ABlockingOneHoldsTheStreamUntilItsSubscriberMakesIt) {
  ASSERT_OK(aclrtSubscribeReport(pthread_self(), stream));
  EXPECT_EQ(aclrtProcessReport(1), ACL_ERROR_RT_WAIT_TIMEOUT);
  Deliver(1);
  ASSERT_OK(aclrtLaunchCallback(Note, this, ACL_CALLBACK_BLOCK, stream));
  Deliver(2);
  EXPECT_REFUSED(aclrtSynchronizeStreamWithTimeout(stream, 10), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "time-out");
  std::thread([] { EXPECT_EQ(aclrtProcessReport(1), ACL_ERROR_RT_WAIT_TIMEOUT); }).join();
  ASSERT_OK(aclrtProcessReport(-1));
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_THAT(seen, testing::ElementsAre(1));
  EXPECT_EQ(caller, pthread_self());
  EXPECT_EQ(*pinned, 2);
  EXPECT_OK(aclrtUnSubscribeReport(pthread_self(), stream));
}

TEST_F(Callbacks, OthersLetTheStreamGoOnAndAreNeverLost) {
  ASSERT_OK(aclrtSubscribeReport(pthread_self(), stream));
  for (int value = 1; value <= 2; ++value) {
    ASSERT_OK(aclrtLaunchCallback(Note, this, ACL_CALLBACK_NO_BLOCK, stream));
    Deliver(value);
    ASSERT_OK(aclrtSynchronizeStream(stream));
    ASSERT_OK(value == 1 ? aclrtProcessReport(60'000) : aclrtUnSubscribeReport(pthread_self(), stream));
  }
  ASSERT_OK(aclrtLaunchCallback(Note, this, ACL_CALLBACK_NO_BLOCK, stream));  // with no subscriber
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_THAT(seen, testing::ElementsAre(1, 2, 2));
}

TEST_F(Callbacks, AWaitForTheHeldStreamIsRefused) {
  const auto wait = [](void* held) {
    EXPECT_OK(aclrtSetDevice(0));
    EXPECT_REFUSED(aclrtSynchronizeStream(held), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "the stream that it holds");
  };
  ASSERT_OK(aclrtLaunchHostFunc(stream, wait, stream));
  ASSERT_OK(aclrtSubscribeReport(pthread_self(), stream));
  ASSERT_OK(aclrtLaunchCallback(wait, stream, ACL_CALLBACK_BLOCK, stream));
  ASSERT_OK(aclrtProcessReport(-1));
  EXPECT_OK(aclrtSynchronizeStream(stream));
}

TEST_F(Callbacks, BadRequestsAreRefused) {
  constexpr int kInvalid = ACL_ERROR_INVALID_PARAM;
  EXPECT_REFUSED(aclrtLaunchHostFunc(stream, nullptr, this), kInvalid, "fn is null");
  EXPECT_REFUSED(aclrtLaunchCallback(nullptr, this, ACL_CALLBACK_BLOCK, stream), kInvalid, "fn is null");
  EXPECT_REFUSED(aclrtProcessReport(0), ACL_ERROR_RT_PARAM_INVALID, "timeout is 0");
  EXPECT_REFUSED(aclrtUnSubscribeReport(7, stream), kInvalid, "not subscribed");
  ASSERT_OK(aclrtSubscribeReport(7, stream));
  EXPECT_REFUSED(aclrtSubscribeReport(8, stream), kInvalid, "has a subscriber");
  EXPECT_REFUSED(aclrtUnSubscribeReport(8, stream), kInvalid, "not subscribed");
  // Nobody will make this call, and a forced destruction still ends the stream.
  ASSERT_OK(aclrtLaunchCallback(Note, this, ACL_CALLBACK_BLOCK, stream));
  EXPECT_OK(aclrtDestroyStreamForce(stream));
}

TEST_F(Callbacks, AnEventSaysWhenAllItsWaitsHavePassed) {
  aclrtEvent event = nullptr;
  aclrtEventWaitStatus status = ACL_EVENT_WAIT_STATUS_RESERVED;
  const auto passed = [&] {
    EXPECT_OK(aclrtQueryEventWaitStatus(event, &status));
    return status == ACL_EVENT_WAIT_STATUS_COMPLETE;
  };
  ASSERT_OK(aclrtCreateEvent(&event));
  EXPECT_TRUE(passed());
  Latch recorder(stream);
  Latch waiter(nullptr);
  ASSERT_OK(aclrtRecordEvent(event, stream));
  EXPECT_FALSE(passed());
  ASSERT_OK(aclrtStreamWaitEvent(nullptr, event));
  recorder.Open();
  ASSERT_OK(aclrtSynchronizeEvent(event));
  EXPECT_FALSE(passed());
  waiter.Open();
  ASSERT_OK(aclrtSynchronizeStream(nullptr));
  EXPECT_TRUE(passed());
  ASSERT_OK(aclrtDestroyEvent(event));

  ASSERT_OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
  EXPECT_REFUSED(aclrtQueryEventWaitStatus(event, &status), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ExWithFlag");
  EXPECT_OK(aclrtDestroyEvent(event));
}

}  // namespace
}  // namespace foothill::test
