// Which way tensors take between processes. These run on the emulator, whose model of NCCL counts what it carries.
#include <dlfcn.h>

#include "support/device_array.h"
#include "support/ranks.h"

namespace foothill::test {
namespace {

class ThroughNccl : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("FOOTHILL_EMULATED_HOSTS") == nullptr) GTEST_SKIP() << "it needs the emulator's model of NCCL";
  }

  static void ExpectBroadcastToCarry(const Cluster& cluster, size_t through_nccl) {
    OnCluster(cluster, [&](const Rank& self) {
      const DeviceArray<int32_t> data(std::vector<int32_t>(100, self.rank + 7));
      EXPECT_OK(HcclBroadcast(data.at(), 100, HCCL_DATA_TYPE_INT32, 0, self.world, self.stream));
      EXPECT_OK(self.Synchronize());
      EXPECT_THAT(data.Read(), testing::Each(7));
      auto* const sent = reinterpret_cast<size_t (*)()>(dlsym(dlopen("libnccl.so.2", RTLD_NOW), "NcclModelBytesSent"));
      EXPECT_EQ(sent(), self.rank == 0 ? through_nccl : 0);
    });
  }
};

TEST_F(ThroughNccl, GoRanksWithGpusOfTheirOwn) { ExpectBroadcastToCarry({2, 2}, 400); }

TEST_F(ThroughNccl, GoNoThreads) { ExpectBroadcastToCarry({4, 2}, 0); }

TEST_F(ThroughNccl, GoNoRanksThatShareAGpu) {
  unsetenv("FOOTHILL_EMULATED_HOSTS");
  ExpectBroadcastToCarry({3, 3}, 0);
  setenv("FOOTHILL_EMULATED_HOSTS", "1", 1);
}

TEST_F(ThroughNccl, GoesNothingIfItIsTooOld) {
  ExpectBroadcastToCarry({.processes = 2, .variables = {{"FOOTHILL_EMULATED_FAULT", "nccl"}}}, 0);
}

TEST_F(ThroughNccl, GoesNothingIfItIsTurnedOff) {
  ExpectBroadcastToCarry({.processes = 2, .variables = {{"FOOTHILL_NCCL", "0"}}}, 0);
}

TEST_F(ThroughNccl, ComesAFailureWithItsCause) {
  OnCluster({.processes = 2, .variables = {{"FOOTHILL_EMULATED_FAULT", "nccl_network"}}}, [](const Rank& self) {
    const DeviceArray<int32_t> data(100);
    EXPECT_OK(HcclBroadcast(data.at(), 100, HCCL_DATA_TYPE_INT32, 0, self.world, self.stream));
    EXPECT_NE(self.Synchronize(), ACL_SUCCESS);
    EXPECT_THAT(TakeErrors(), testing::HasSubstr("NCCL cannot move data between the ranks: unhandled system error"));
  });
}

}  // namespace
}  // namespace foothill::test
