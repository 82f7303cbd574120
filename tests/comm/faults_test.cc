#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "support/device_array.h"
#include "support/expert_scene.h"

namespace foothill::test {
namespace {

using namespace std::chrono_literals;

// The stream's next wait fails with this text, and the communicator stays failed with this code.
void ExpectFault(aclrtStream stream, HcclComm comm, HcclResult code, const std::string& text) {
  EXPECT_NE(aclrtSynchronizeStreamWithTimeout(stream, 60'000), ACL_SUCCESS);
  EXPECT_THAT(TakeErrors(), testing::ContainsRegex(text));
  HcclResult failure = HCCL_SUCCESS;
  EXPECT_OK(HcclGetCommAsyncError(comm, &failure));
  EXPECT_EQ(failure, code) << TakeErrors();
  EXPECT_OK(HcclBarrier(comm, stream));
  EXPECT_NE(aclrtSynchronizeStream(stream), ACL_SUCCESS);
  TakeErrors();
}

int SumInPlace(const Rank& self, HcclComm comm, const DeviceArray<float>& data, uint64_t count,
               HcclDataType type = HCCL_DATA_TYPE_FP32) {
  return HcclAllReduce(data.at(), data.at(), count, type, HCCL_REDUCE_SUM, comm, self.stream);
}

class FaultsAcross : public testing::TestWithParam<Cluster> {};

TEST_P(FaultsAcross, RanksThatDisagree) {
  OnCluster(GetParam(), [](const Rank& self) {
    const bool odd_one = self.rank == 2;
    const DeviceArray<float> data(std::vector<float>(64, 1));
    uint64_t id = 0;
    const auto expect = [&](const std::string& text, const std::function<int(HcclComm)>& call) {
      HcclComm comm = self.Split({0, 1, 2, 3}, ++id);
      EXPECT_OK(call(comm));
      ExpectFault(self.stream, comm, HCCL_E_PARA, "the ranks disagree.*" + text);
      EXPECT_THAT(data.Read(), testing::Each(1));
      EXPECT_OK(HcclCommDestroy(comm));
    };
    expect("SUM of 9 x FP32", [&](HcclComm comm) { return SumInPlace(self, comm, data, odd_one ? 9 : 8); });
    expect("SUM of 8 x INT32", [&](HcclComm comm) {
      return SumInPlace(self, comm, data, 8, odd_one ? HCCL_DATA_TYPE_INT32 : HCCL_DATA_TYPE_FP32);
    });
    expect("HcclBarrier",
           [&](HcclComm comm) { return odd_one ? HcclBarrier(comm, self.stream) : SumInPlace(self, comm, data, 8); });
    expect("root 2", [&](HcclComm comm) {
      return HcclBroadcast(data.at(), 8, HCCL_DATA_TYPE_FP32, odd_one ? 2 : 0, comm, self.stream);
    });
    expect("3 x FP32 from rank 2 to rank 1", [&](HcclComm comm) {
      const std::array<uint64_t, 4> counts = {2, 2, 2, 2};
      const std::array<uint64_t, 4> sent = {2, odd_one ? 3U : 2U, 2, 2};
      const std::array<uint64_t, 4> starts = {0, 4, 8, 12};
      return HcclAlltoAllV(data.at(), sent.data(), starts.data(), HCCL_DATA_TYPE_FP32, data.at(32), counts.data(),
                           starts.data(), HCCL_DATA_TYPE_FP32, comm, self.stream);
    });
    expect("16 x FP32 from rank", [&](HcclComm comm) {
      return (self.rank % 2 == 0 ? HcclSend : HcclRecv)(data.at(), self.rank % 2 == 0 ? 16 : 8, HCCL_DATA_TYPE_FP32,
                                                        self.rank ^ 1, comm, self.stream);
    });

    // Rank 1 shares no communicator with the odd one, and must hear of it all the same.
    for (const auto& [text, odd_case] :
         {std::pair{"weight=.1,6,5.", ExpertCase{.inner = 5}}, std::pair{"BF16", ExpertCase{.type = ACL_BF16}},
          std::pair{"actType=2", ExpertCase{.act_type = 2}}}) {
      const Grid grid(self, 2, 2);
      ExpertScene scene(grid, odd_one ? odd_case : ExpertCase());
      EXPECT_OK(scene.Launch(self.stream));
      ExpectFault(self.stream, grid.ep_comm, HCCL_E_PARA, std::string("the ranks disagree.*") + text);
      EXPECT_TRUE(scene.output.value().Untouched());
    }
  });
}

TEST_P(FaultsAcross, FusedCallsThatOverlap) {
  OnCluster(GetParam(), [](const Rank& self) {
    const Grid grid(self, 2, 2);
    ExpertScene first(grid, {});
    ExpertScene second(grid, {}, /*second=*/true);
    aclrtStream other = nullptr;
    EXPECT_OK(aclrtCreateStream(&other));
    // Neither call can end before the peers start, and they start when one has failed.
    if (self.rank == 3) {
      EXPECT_OK(first.Launch(self.stream));
      EXPECT_OK(second.Launch(other));
      EXPECT_NE(aclrtSynchronizeStream(other), ACL_SUCCESS);
      EXPECT_THAT(TakeErrors(), testing::HasSubstr("two fused operators overlap on device 3"));
    }
    self.meet();
    if (self.rank != 3) {
      EXPECT_OK(first.Launch(self.stream));
    }
    ExpectFault(self.stream, grid.tp_comm, HCCL_E_REMOTE, "two fused operators overlap on device 3");
  });
}

TEST_P(FaultsAcross, DestroyingWhatAPeerNeeds) {
  OnCluster(GetParam(), [](const Rank& self) {
    const DeviceArray<float> data(64);
    uint64_t id = 0;
    const auto expect = [&](const std::string& text, const std::function<void(HcclComm)>& rank_one_does) {
      HcclComm comm = self.Split({0, 1, 2, 3}, ++id);
      if (self.rank == 1) rank_one_does(comm);
      self.meet();
      if (self.rank == 1) return;
      EXPECT_OK(SumInPlace(self, comm, data, 64));
      ExpectFault(self.stream, comm, HCCL_E_REMOTE, "rank 1 of .*" + text);
      EXPECT_OK(HcclCommDestroy(comm));
    };
    expect("destroyed its communicator with work queued", [&](HcclComm comm) {
      EXPECT_OK(SumInPlace(self, comm, data, 64));
      EXPECT_OK(HcclCommDestroy(comm));
      EXPECT_REFUSED(self.Synchronize(), ACL_ERROR_RT_INTERNAL_ERROR, "with work queued");
      EXPECT_REFUSED(HcclCommDestroy(comm), HCCL_E_PARA, "is not a live HcclComm");
    });
    expect("destroyed its communicator while", [&](HcclComm comm) { EXPECT_OK(HcclCommDestroy(comm)); });
    expect("(cancelled|was ended)", [&](HcclComm comm) {
      aclrtStream doomed = nullptr;
      EXPECT_OK(aclrtCreateStream(&doomed));
      EXPECT_OK(HcclBarrier(comm, doomed));
      EXPECT_OK(aclrtDestroyStreamForce(doomed));
      for (HcclResult failure = HCCL_SUCCESS; failure == HCCL_SUCCESS; std::this_thread::sleep_for(1ms)) {
        EXPECT_OK(HcclGetCommAsyncError(comm, &failure));
      }
      EXPECT_OK(HcclCommDestroy(comm));
    });
  });
}

TEST_P(FaultsAcross, ARankThatStalls) {
  Cluster cluster = GetParam();
  cluster.variables = {{"HCCL_EXEC_TIMEOUT", "1"}};
  OnCluster(cluster, [](const Rank& self) {
    const DeviceArray<float> data(64);
    if (self.rank != 2) {
      EXPECT_OK(SumInPlace(self, self.world, data, 64));
      ExpectFault(self.stream, self.world, HCCL_E_TIMEOUT, "rank 2 of .* did not answer rank . within 1 s");
    }
    self.meet();
    if (self.rank == 2) {
      EXPECT_OK(SumInPlace(self, self.world, data, 64));
      ExpectFault(self.stream, self.world, HCCL_E_TIMEOUT, "rank 2 of .* did not answer");
    }
  });
}

TEST_P(FaultsAcross, AForcedResetEndsAStuckCollective) {
  OnCluster(GetParam(), [](const Rank& self) {
    const DeviceArray<float> data(64);
    if (self.rank == 1) {
      aclrtEvent after = nullptr;
      EXPECT_OK(aclrtCreateEvent(&after));
      EXPECT_OK(SumInPlace(self, self.world, data, 64));
      EXPECT_OK(aclrtRecordEvent(after, self.stream));
      // First a device whose only work is to wait for that one.
      for (const int device : {9, 1}) {
        EXPECT_OK(aclrtSetDevice(device));
        EXPECT_OK(aclrtStreamWaitEvent(nullptr, after));
        EXPECT_OK(aclrtResetDeviceForce(device));
      }
      EXPECT_OK(aclrtSetDevice(1));
      EXPECT_OK(aclrtDestroyEvent(after));
    }
    self.meet();
    if (self.rank == 1) return;
    EXPECT_OK(SumInPlace(self, self.world, data, 64));
    ExpectFault(self.stream, self.world, HCCL_E_REMOTE, "rank 1 of .* was ended");
  });
}

INSTANTIATE_TEST_SUITE_P(Clusters, FaultsAcross, testing::Values(Cluster{4}, Cluster{4, 4}), NameOfCluster);

// The time-out is half an hour, so only the watch on the peers can end these in time.
void ExpectKillToBeNoticed(const Rank& self, HcclComm comm, const std::function<int()>& launch) {
  EXPECT_OK(launch());
  EXPECT_OK(self.Synchronize());
  self.meet();
  for (int round = 0; round < (self.rank == 3 ? 20 : 21); ++round) EXPECT_OK(launch());
  std::this_thread::sleep_for(5ms);
  if (self.rank == 3) kill(getpid(), SIGKILL);
  EXPECT_THAT(aclrtSynchronizeStreamWithTimeout(self.stream, 5000), ACL_ERROR_RT_INTERNAL_ERROR);
  EXPECT_THAT(TakeErrors(), testing::HasSubstr("was lost: its process has ended or was killed"));
  HcclResult failure = HCCL_SUCCESS;
  EXPECT_OK(HcclGetCommAsyncError(comm, &failure));
  EXPECT_EQ(failure, HCCL_E_REMOTE);
}

TEST(Faults, AProcessKilledInMidCollective) {
  OnCluster({.ranks = 4, .processes = 4, .killed_rank = 3}, [](const Rank& self) {
    constexpr size_t kCount = 2 << 20;
    const DeviceArray<float> data(kCount);
    ExpectKillToBeNoticed(self, self.world, [&] { return SumInPlace(self, self.world, data, kCount); });
  });
}

TEST(Faults, AProcessKilledInMidOperator) {
  OnCluster({.ranks = 4, .processes = 4, .killed_rank = 3}, [](const Rank& self) {
    const Grid grid(self, 2, 2);
    ExpertScene scene(grid, {.tokens = 256, .hidden = 128});
    ExpectKillToBeNoticed(self, grid.ep_comm, [&] { return scene.Launch(self.stream); });
  });
}

// Two children that never call the library, one forked and one spawned. They live until `pipe` ends.
void StartIdleChildren(const std::array<int, 2>& pipe) {
  if (fork() == 0) {
    close(pipe[1]);
    char byte = 0;
    _exit(static_cast<int>(read(pipe[0], &byte, 1)));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe[0], STDIN_FILENO);
  std::string name = "cat";
  const std::array<char*, 2> words = {name.data(), nullptr};
  pid_t child = 0;
  EXPECT_EQ(posix_spawnp(&child, "cat", &actions, nullptr, words.data(), environ), 0);
  posix_spawn_file_actions_destroy(&actions);
}

int CountNetworkSockets() {
  int count = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    sockaddr_storage address{};
    socklen_t length = sizeof address;
    const bool is_socket = getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &length) == 0;
    count += is_socket && address.ss_family == AF_INET ? 1 : 0;
  }
  return count;
}

// Rank 1 has children that outlive rank 0's wait for it.
void ExpectChildrenToHideNothing(int killed_rank, const std::string& text) {
  std::array<int, 2> pipe{};
  ASSERT_EQ(pipe2(pipe.data(), O_CLOEXEC), 0);
  OnCluster({.ranks = 2, .processes = 2, .killed_rank = killed_rank}, [&](Rank& self) {
    const DeviceArray<float> data(64);
    if (self.rank == 1) StartIdleChildren(pipe);
    self.meet();
    if (self.rank == killed_rank) kill(getpid(), SIGKILL);
    if (self.rank == 1) {
      EXPECT_OK(HcclCommDestroy(std::exchange(self.world, nullptr)));
    } else {
      EXPECT_OK(SumInPlace(self, self.world, data, 64));
      ExpectFault(self.stream, self.world, HCCL_E_REMOTE, text);
    }
  });
  for (const int end : pipe) close(end);
}

TEST(Faults, AKilledProcessWithChildren) { ExpectChildrenToHideNothing(1, "rank 1 of .* was lost"); }

TEST(Faults, ADepartedRankWithChildren) { ExpectChildrenToHideNothing(-1, "rank 1 of .* destroyed its communicator"); }

TEST(Faults, AForkClosesOnlyTheLibrarysSockets) {
  OnCluster({.ranks = 2, .processes = 2}, [](Rank& self) {
    EXPECT_OK(HcclCommDestroy(std::exchange(self.world, nullptr)));
    // These take the numbers that the communicator's sockets had.
    for (int index = 0; index < 32; ++index) EXPECT_GE(socket(AF_INET, SOCK_STREAM, 0), 0);
    const int own = CountNetworkSockets();
    HcclRootInfo listening;
    EXPECT_OK(HcclGetRootInfo(&listening));
    EXPECT_EQ(CountNetworkSockets(), own + 1);
    const pid_t child = fork();
    if (child == 0) _exit(CountNetworkSockets());
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(WEXITSTATUS(status), own);
  });
}

TEST(Faults, AProcessThatEndsAfterItsLastMessageHarmsNobody) {
  OnCluster({.ranks = 3, .processes = 3}, [](const Rank& self) {
    const std::vector<float> values(1 << 20, 7);
    const DeviceArray<float> data = self.rank == 0 ? DeviceArray<float>(values) : DeviceArray<float>(values.size());
    EXPECT_OK(HcclBroadcast(data.at(), values.size(), HCCL_DATA_TYPE_FP32, 0, self.world, self.stream));
    if (self.rank == 0) _exit(self.Synchronize());
    EXPECT_OK((self.rank == 1 ? HcclSend : HcclRecv)(data.at(), values.size(), HCCL_DATA_TYPE_FP32, 3 - self.rank,
                                                     self.world, self.stream));
    EXPECT_OK(self.Synchronize());
    EXPECT_TRUE(data.Read() == values);
  });
}

TEST(Faults, AHostThatLosesItsLink) {
  OnCluster({2, 2, Joining::kRootInfo, true, {{"HCCL_EXEC_TIMEOUT", "1"}}}, [](const Rank& self) {
    const DeviceArray<float> data(64);
    self.meet();
    if (self.rank == 1) {
      // NOLINTNEXTLINE(bugprone-command-processor)
      EXPECT_EQ(std::system("ip link set wire down"), 0);
    }
    self.meet();
    EXPECT_OK(SumInPlace(self, self.world, data, 64));
    ExpectFault(self.stream, self.world, HCCL_E_TIMEOUT, "did not answer .* cannot be reached");
  });
}

}  // namespace
}  // namespace foothill::test
