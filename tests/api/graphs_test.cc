#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include "support/device_array.h"
#include "support/float_add.h"
#include "support/latch.h"

#include "support/ranks.h"

namespace foothill::test {
namespace {

class Graphs : public DeviceTest {
 protected:
  static constexpr int kForbidden = ACL_ERROR_RT_FEATURE_NOT_SUPPORT;

  Graphs() { EXPECT_OK(aclrtCreateStream(&side) + aclrtCreateEvent(&event)); }
  ~Graphs() override { EXPECT_OK(aclrtDestroyEvent(event) + (graph != nullptr ? aclmdlRIDestroy(graph) : 0)); }

  void Begin(aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) {
    if (graph != nullptr) {
      EXPECT_OK(aclmdlRIDestroy(std::exchange(graph, nullptr)));
    }
    EXPECT_OK(aclmdlRICaptureBegin(stream, mode));
  }
  int End() { return aclmdlRICaptureEnd(stream, &graph); }
  int Count(aclrtStream on) const { return AddFloats(sum.at(), one.at(), 1, on); }
  int Upload() const {
    return aclrtMemcpy(spare.at(), 4, static_cast<const void*>(&side), 4, ACL_MEMCPY_HOST_TO_DEVICE);
  }

  int Order(aclrtStream first, aclrtStream then) const {
    const int status = aclrtRecordEvent(event, first);
    return status != 0 ? status : aclrtStreamWaitEvent(then, event);
  }

  static aclmdlRICaptureStatus StatusOf(aclrtStream of, aclmdlRI* handle = nullptr) {
    aclmdlRICaptureStatus status{};
    EXPECT_OK(aclmdlRICaptureGetInfo(of, &status, handle));
    return status;
  }

  float Sum() const {
    EXPECT_OK(aclrtSynchronizeDevice());
    return sum.Read()[0];
  }

  const DeviceArray<float> sum{std::vector<float>{0}};
  const DeviceArray<float> one{std::vector<float>{1}};
  const DeviceArray<float> spare{1};
  aclrtStream side = nullptr;
  aclrtEvent event = nullptr;
  aclmdlRI graph = nullptr;
};

TEST_F(Graphs, RecordedWorkRunsAtEachLaunchAndNotBefore) {
  ASSERT_OK(Count(stream));
  Begin();
  aclmdlRI early = nullptr;
  EXPECT_EQ(StatusOf(stream, &early), ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE);
  EXPECT_EQ(StatusOf(side) + StatusOf(nullptr), ACL_MODEL_RI_CAPTURE_STATUS_NONE);
  ASSERT_OK(Count(stream) + Count(stream));
  ASSERT_OK(End());
  EXPECT_EQ(graph, early);
  EXPECT_EQ(StatusOf(stream), ACL_MODEL_RI_CAPTURE_STATUS_NONE);
  EXPECT_EQ(Sum(), 1);
  for (const auto& [on, expected] : {std::pair(stream, 3), {side, 5}, {nullptr, 7}}) {
    ASSERT_OK(aclmdlRIExecuteAsync(graph, on));
    EXPECT_EQ(Sum(), expected);
  }
}

TEST_F(Graphs, RandomProgramsGiveWhatTheirCallsWould) {
  for (uint64_t seed = 0; seed < 4 * TestRounds(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    std::vector<float> expected(6);
    for (float& value : expected) value = static_cast<float>(random() % 9);
    const DeviceArray<float> cells(expected);
    std::vector<std::function<void()>> model;
    Begin();
    aclrtStream on = stream;
    for (int step = 0; step < 12; ++step) {
      const size_t to = random() % 6;
      const size_t from = (to + 1 + random() % 5) % 6;
      if (random() % 3 == 0) {
        aclrtStream next = on == stream ? side : stream;
        ASSERT_OK(Order(std::exchange(on, next), next));
      }
      if (const uint64_t kind = random() % 5; kind == 0) {
        ASSERT_OK(aclrtMemsetAsync(cells.at(to), 4, 0, 4, on));
        model.emplace_back([&, to] { expected[to] = 0; });
      } else if (kind == 1) {
        ASSERT_OK(aclrtMemcpyAsync(cells.at(to), 4, cells.at(from), 4, ACL_MEMCPY_DEVICE_TO_DEVICE, on));
        model.emplace_back([&, to, from] { expected[to] = expected[from]; });
      } else {
        ASSERT_OK(AddFloats(cells.at(to), cells.at(from), 1, on));
        model.emplace_back([&, to, from] { expected[to] += expected[from]; });
      }
    }
    ASSERT_OK(Order(on, stream));
    ASSERT_OK(End());
    for (int launch = 0; launch < 3; ++launch) {
      ASSERT_OK(aclmdlRIExecuteAsync(graph, stream));
      for (const auto& step : model) step();
    }
    ASSERT_OK(aclrtSynchronizeStream(stream));
    EXPECT_EQ(cells.Read(), expected);
  }
}

TEST_F(Graphs, ALaunchOutlivesItsGraphAndMemoryFreedDuringTheCapture) {
  std::optional<DeviceArray<float>> five(std::vector<float>{5});
  Begin();
  ASSERT_OK(AddFloats(sum.at(), five->at(), 1, stream));
  five.reset();
  ASSERT_OK(End());
  Latch latch(stream);
  ASSERT_OK(aclmdlRIExecuteAsync(graph, stream));
  ASSERT_OK(aclmdlRIDestroy(graph));
  EXPECT_REFUSED(aclmdlRIExecuteAsync(std::exchange(graph, nullptr), stream), ACL_ERROR_RT_INVALID_HANDLE, "aclmdlRI");
  const DeviceArray<float> successor(1);  // would take the freed block
  latch.Open();
  EXPECT_EQ(Sum(), 5);
}

TEST_F(Graphs, HostFunctionsAndPinnedCopiesAreRecorded) {
  float* pinned = nullptr;
  ASSERT_OK(aclrtMallocHost(reinterpret_cast<void**>(&pinned), 4));
  *pinned = 1;
  Begin();
  ASSERT_OK(aclrtLaunchHostFunc(stream, [](void* value) { *static_cast<float*>(value) *= 3; }, pinned));
  ASSERT_OK(aclrtMemcpyAsync(sum.at(), 4, pinned, 4, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  ASSERT_OK(End());
  ASSERT_OK(aclmdlRIExecuteAsync(graph, stream) + aclmdlRIExecuteAsync(graph, stream));
  EXPECT_EQ(Sum(), 9);
  EXPECT_OK(aclrtFreeHost(pinned));
}

TEST_F(Graphs, AForbiddenCallSpoilsTheCapture) {
  aclrtStreamStatus status{};
  const std::vector<std::pair<std::function<int()>, std::string>> calls = {
      {[&] { return aclrtSynchronizeStream(stream); }, "is capturing"},
      {[&] { return aclrtStreamQuery(stream, &status); }, "is capturing"},
      {aclrtSynchronizeDevice, "is capturing"},
      {[&] { return aclrtRecordEvent(event, stream), aclrtSynchronizeEvent(event); }, "recorded in a capture"},
      {[&] { return Order(side, stream); }, "from outside its capture"},
      {[&] { return aclrtMemsetAsync(spare.at(), 4, 0, 4, nullptr); }, "default stream"},
      {[&] { return Upload(); }, "synchronous copy"},
      {[&] { return aclrtMemset(spare.at(), 4, 0, 4); }, "synchronous copy"},
      {[&] { return aclrtMemcpyAsync(spare.at(), 4, &status, 4, ACL_MEMCPY_HOST_TO_DEVICE, stream); }, "pinned"},
  };
  for (const auto& [call, text] : calls) {
    Begin();
    EXPECT_REFUSED(call(), kForbidden, text);
    EXPECT_EQ(StatusOf(stream), ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED);
    EXPECT_REFUSED(aclrtMemsetAsync(spare.at(), 4, 0, 4, stream), kForbidden, "spoiled");
    EXPECT_REFUSED(End(), kForbidden, text);
    EXPECT_EQ(graph, nullptr);
    EXPECT_OK(aclrtSynchronizeStream(stream));
  }
}

TEST_F(Graphs, ModesSayWhoMayCopy) {
  // By the capture's mode, then the calling thread's.
  constexpr std::array kBarsOwnThread = {"yyn", "yyn", "nnn"};
  constexpr std::array kBarsOtherThreads = {"ynn", "nnn", "nnn"};
  for (int each = 0; each < 18; ++each) {
    SCOPED_TRACE(each);
    const bool own = each < 9;
    const bool barred = (own ? kBarsOwnThread : kBarsOtherThreads)[each / 3 % 3][each % 3] == 'y';
    const auto copy = [&] {
      auto mode = static_cast<aclmdlRICaptureMode>(each % 3);
      EXPECT_OK(aclrtSetDevice(0) + aclmdlRICaptureThreadExchangeMode(&mode));
      EXPECT_EQ(mode, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
      EXPECT_EQ(Upload(), barred ? kForbidden : 0);
      EXPECT_OK(aclmdlRICaptureThreadExchangeMode(&mode));
    };
    Begin(static_cast<aclmdlRICaptureMode>(each / 3 % 3));
    own ? copy() : std::thread(copy).join();
    EXPECT_EQ(End(), barred ? kForbidden : 0);
  }
}

TEST_F(Graphs, AStreamThatJoinsMustComeBackAfterItsLastWork) {
  for (const bool comes_back_early : {false, true}) {
    Begin();
    ASSERT_OK(Order(stream, side));
    EXPECT_EQ(StatusOf(side), ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE);
    ASSERT_OK(comes_back_early ? Order(side, stream) : 0);
    ASSERT_OK(Count(side));
    EXPECT_REFUSED(aclmdlRICaptureEnd(side, &graph), kForbidden, "another began");
    EXPECT_REFUSED(End(), kForbidden, "no event leads");
    EXPECT_EQ(StatusOf(side), ACL_MODEL_RI_CAPTURE_STATUS_NONE);
  }
  EXPECT_REFUSED(aclrtStreamWaitEvent(side, event), kForbidden, "capture that has ended");
  EXPECT_EQ(Sum(), 0);
}

TEST_F(Graphs, BadRequestsAreRefused) {
  EXPECT_REFUSED(aclmdlRICaptureBegin(nullptr, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL), kForbidden, "default");
  EXPECT_REFUSED(aclmdlRICaptureBegin(stream, static_cast<aclmdlRICaptureMode>(3)), ACL_ERROR_INVALID_PARAM,
                 "mode is 3");
  EXPECT_REFUSED(End(), kForbidden, "not capturing");
  Begin();
  EXPECT_REFUSED(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL), kForbidden, "already");
  std::thread([&] { EXPECT_REFUSED((aclrtSetDevice(0), End()), kForbidden, "another thread"); }).join();
  ASSERT_OK(End());

  ASSERT_OK(aclmdlRICaptureBegin(side, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  EXPECT_REFUSED(aclmdlRIExecuteAsync(graph, side), kForbidden, "cannot hold another");
  ASSERT_OK(aclrtDestroyStream(side));
  EXPECT_OK(Upload());  // that capture has ended with its stream

  ASSERT_OK(aclrtSetDevice(1));
  EXPECT_REFUSED(aclmdlRIExecuteAsync(graph, nullptr), ACL_ERROR_INVALID_PARAM, "capture's device 0");
  EXPECT_OK(aclrtResetDevice(1));
}

TEST(GraphsInTheTrace, EachLaunchShowsItsSteps) {
  const auto body = [] {
    const std::string path = testing::TempDir() + "graph_trace_" + std::to_string(getpid());
    setenv("FOOTHILL_TRACE", path.c_str(), 1);
    const Device device;
    const DeviceArray<float> cells({1, 2});
    aclmdlRI graph = nullptr;
    EXPECT_OK(aclmdlRICaptureBegin(device.stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    EXPECT_OK(AddFloats(cells.at(0), cells.at(1), 1, device.stream));
    EXPECT_OK(aclrtMemcpy2dAsync(cells.at(0), 2, cells.at(1), 2, 1, 2, ACL_MEMCPY_DEVICE_TO_DEVICE, device.stream));
    EXPECT_OK(aclrtLaunchHostFunc(device.stream, [](void* /*nothing*/) {}, nullptr));
    EXPECT_OK(aclmdlRICaptureEnd(device.stream, &graph));
    for (int launch = 0; launch < 2; ++launch) EXPECT_OK(aclmdlRIExecuteAsync(graph, device.stream));
    EXPECT_OK(aclrtSynchronizeStream(device.stream));
    std::string trace;
    std::getline(std::ifstream(path), trace, '\0');
    std::remove(path.c_str());
    for (const char* name : {"aclmdlRIExecuteAsync", "aclnnInplaceAdd", "aclrtMemcpy2dAsync", "aclrtLaunchHostFunc"}) {
      int spans = 0;
      for (size_t at = trace.find(name); at != std::string::npos; at = trace.find(name, at + 1)) ++spans;
      EXPECT_EQ(spans, 2) << name;
    }
  };
  InFreshProcess({}, body);
}

TEST(GraphsOfRanks, ACollectiveTakesATurnAtEachLaunch) {
  OnThreads(2, [](Rank& rank) {
    const DeviceArray<float> value(std::vector{static_cast<float>(rank.rank)});
    const DeviceArray<float> one(std::vector<float>{1});
    aclmdlRI graph = nullptr;
    EXPECT_OK(aclmdlRICaptureBegin(rank.stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL));
    EXPECT_OK(AddFloats(value.at(), one.at(), 1, rank.stream));
    EXPECT_OK(HcclAllReduce(value.at(), value.at(), 1, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, rank.world, rank.stream));
    EXPECT_OK(AddFloats(value.at(), one.at(), 1, rank.stream));
    EXPECT_OK(aclmdlRICaptureEnd(rank.stream, &graph));
    for (int launch = 0; launch < 2; ++launch) EXPECT_OK(aclmdlRIExecuteAsync(graph, rank.stream));
    EXPECT_OK(rank.Synchronize() + aclmdlRIDestroy(graph));
    EXPECT_EQ(value.Read()[0], 11);  // 1 + 2 + 1 = 4, and then 5 + 5 + 1
  });
}

}  // namespace
}  // namespace foothill::test
