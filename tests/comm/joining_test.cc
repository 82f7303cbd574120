#include <netinet/in.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "support/ranks.h"

namespace foothill::test {
namespace {

std::string NameOfComm(HcclComm comm) {
  std::array<char, COMM_NAME_MAX_LENGTH> name{};
  EXPECT_OK(HcclGetCommName(comm, name.data()));
  return name.data();
}

void ExpectSeat(const Rank& self, HcclComm comm, uint32_t rank, uint32_t size) {
  uint32_t value = 0;
  EXPECT_OK(HcclGetRankId(comm, &value));
  EXPECT_EQ(value, rank);
  EXPECT_OK(HcclGetRankSize(comm, &value));
  EXPECT_EQ(value, size);
  HcclResult failure = HCCL_E_RESERVED;
  EXPECT_OK(HcclGetCommAsyncError(comm, &failure));
  EXPECT_EQ(failure, HCCL_SUCCESS);
  EXPECT_OK(HcclBarrier(comm, self.stream));
  EXPECT_OK(self.Synchronize());
}

HcclCommConfig ConfigNamed(const std::string& name) {
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  name.copy(config.hcclCommName, sizeof config.hcclCommName);
  return config;
}

// Of this process's own listening TCP sockets, as "0100007F:9C40".
std::vector<std::string> OwnListeners() {
  std::string links;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    links += std::filesystem::read_symlink(entry, closed_meanwhile).string();
  }
  std::vector<std::string> addresses;
  std::ifstream table("/proc/self/net/tcp");
  for (std::string line; std::getline(table, line);) {
    std::istringstream words(line);
    const std::vector<std::string> fields{std::istream_iterator<std::string>(words), {}};
    if (fields[3] == "0A" && links.find("socket:[" + fields[9] + "]") != std::string::npos)
      addresses.push_back(fields[1]);
  }
  return addresses;
}

Cluster Unjoined(int ranks, int processes, std::map<std::string, std::string> variables = {}) {
  return {ranks, processes, Joining::kLeftToTheTest, false, std::move(variables)};
}

TEST(Joining, ConfigsNameCommunicatorsAndSubCommunicatorsRenumberRanks) {
  for (const int processes : {1, 3}) {
    OnCluster(Unjoined(3, processes), [](Rank& self) {
      HcclCommConfig config = ConfigNamed("first");
      ASSERT_OK(HcclCommInitRootInfoConfig(3, self.root_info, self.rank, &config, &self.world));
      EXPECT_EQ(NameOfComm(self.world), "first");
      ExpectSeat(self, self.world, self.rank, 3);

      // One table serves one communicator after another.
      for (const std::string name : {"second", "third"}) {
        HcclComm comm = nullptr;
        config = ConfigNamed(name);
        ASSERT_OK(HcclCommInitClusterInfoConfig(self.rank_table, self.rank, &config, &comm));
        EXPECT_EQ(NameOfComm(comm), name);
        ExpectSeat(self, comm, self.rank, 3);
        EXPECT_OK(HcclCommDestroy(comm));
      }

      HcclComm sub = nullptr;
      if (self.rank == 1) {
        EXPECT_OK(HcclCreateSubCommConfig(&self.world, 2, nullptr, 0xFFFFFFFF, 0, &config, &sub));
        EXPECT_EQ(sub, nullptr);
        return;
      }
      sub = self.Split({2, 0}, 7);
      EXPECT_EQ(NameOfComm(sub), "first_sub_7");
      EXPECT_OK(HcclCommDestroy(std::exchange(self.world, nullptr)));
      ExpectSeat(self, sub, self.rank == 2 ? 0 : 1, 2);
      EXPECT_OK(HcclCommDestroy(sub));
    });
  }
}

TEST(Joining, TheRendezvousIsOnLoopbackAndTurnsAwayCallersWithoutTheSecret) {
  OnCluster(Unjoined(2, 1), [](Rank& self) {
    int silent = -1;
    if (self.rank == 1) {
      const std::vector<std::string> listeners = OwnListeners();
      ASSERT_THAT(listeners, testing::ElementsAre(testing::StartsWith("0100007F:")));
      const auto port = static_cast<uint16_t>(std::stoi(listeners[0].substr(9), nullptr, 16));
      const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
      const int noisy = socket(AF_INET, SOCK_STREAM, 0);
      silent = socket(AF_INET, SOCK_STREAM, 0);
      for (const int caller : {silent, noisy}) {
        EXPECT_EQ(connect(caller, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
      }
      std::string noise(100, 'x');
      EXPECT_EQ(write(noisy, noise.data(), noise.size()), 100);
      EXPECT_LE(read(noisy, noise.data(), noise.size()), 0);
      close(noisy);

      HcclRootInfo wrong = *self.root_info;
      wrong.internal[20] ^= 1;  // within the secret
      EXPECT_REFUSED(HcclCommInitRootInfo(2, &wrong, 1, &self.world), HCCL_E_PARA, "turned this rank away");
    }
    self.meet();
    ASSERT_OK(HcclCommInitRootInfo(2, self.root_info, self.rank, &self.world));
    ExpectSeat(self, self.world, self.rank, 2);
    HcclComm again = nullptr;
    EXPECT_REFUSED(HcclCommInitRootInfo(2, self.root_info, self.rank, &again), HCCL_E_NETWORK,
                   "serves one communicator");
    if (silent >= 0) close(silent);
  });
}

TEST(Joining, ARankThatNeverJoinsIsNamed) {
  OnCluster(Unjoined(4, 1, {{"HCCL_CONNECT_TIMEOUT", "1"}}), [](Rank& self) {
    if (self.rank == 3) {
      EXPECT_REFUSED(HcclCommInitClusterInfo(self.rank_table, 3, &self.world), HCCL_E_TIMEOUT, "rank 0 has not joined");
    } else {
      EXPECT_REFUSED(HcclCommInitRootInfo(5, self.root_info, self.rank, &self.world), HCCL_E_TIMEOUT,
                     "have not joined: 3, 4");
    }
  });
}

TEST(Joining, RanksThatDisagreeAllHearWhy) {
  OnCluster(Unjoined(2, 1), [](Rank& self) {
    EXPECT_REFUSED(HcclCommInitRootInfo(2 + self.rank, self.root_info, self.rank, &self.world), HCCL_E_PARA,
                   "expects 3");
  });
  OnCluster(Unjoined(3, 1), [](Rank& self) {
    EXPECT_REFUSED(HcclCommInitRootInfo(3, self.root_info, self.rank / 2, &self.world), HCCL_E_PARA,
                   "two callers claim rank 0");
  });
  OnCluster(Unjoined(2, 1), [](Rank& self) {
    EXPECT_OK(aclrtSetDevice(5));
    EXPECT_REFUSED(HcclCommInitRootInfo(2, self.root_info, self.rank, &self.world), HCCL_E_PARA, "both on device 5");
  });
}

TEST(Joining, InterfaceSettingsAreChecked) {
  for (const auto& [name, value] :
       {std::pair{"HCCL_IF_IP", "node1"}, {"HCCL_IF_IP", "0.0.0.0"}, {"HCCL_SOCKET_IFNAME", "=l"}}) {
    InFreshProcess({{name, value}}, [expected = std::string(name) + " is \"" + value] {
      HcclRootInfo info;
      EXPECT_REFUSED(HcclGetRootInfo(&info), HCCL_E_PARA, expected);
    });
  }
  OnCluster({2, 2, Joining::kRootInfo, false, {{"HCCL_SOCKET_IFNAME", "=none,lo"}}},
            [](const Rank& self) { ExpectSeat(self, self.world, self.rank, 2); });
}

int JoinByTable(const std::string& text, uint32_t rank = 0) {
  const int file = memfd_create("table", 0);
  const std::string path = "/proc/self/fd/" + std::to_string(file);
  std::ofstream(path) << text;
  HcclComm comm = nullptr;
  const int status = HcclCommInitClusterInfo(path.c_str(), rank, &comm);
  close(file);
  return status != 0 ? status : HcclCommDestroy(comm);
}

TEST(Joining, RankTablesAreChecked) {
  const Device device;
  const auto with_devices = [](const std::string& list) { return R"({"server_list": [{"device": [)" + list + "]}]}"; };
  const std::string lone = R"({"rank_id": 0, "device_port": )" + std::to_string(FreePort()) + "}";
  EXPECT_OK(JoinByTable("\xEF\xBB\xBF" + with_devices("\r\n" + lone) + "\r\n"));
  EXPECT_REFUSED(JoinByTable(with_devices(lone), 1), HCCL_E_PARA, "rank is 1, but the rank table has ranks 0 to 0");
  const std::string second_server = R"(, "device": [{"rank_id": "0"}]}, {"device": [{"rank_id": "1"}]}]})";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "server_list is missing"},
           {"[1]", "server_list is missing"},
           {"{", "is not JSON"},
           {R"({"status": "initializing"})", "expected \"completed\""},
           {R"({"server_count": "2", "server_list": [{}]})", "server_count is 2, but server_list has 1"},
           {with_devices(""), "device is missing, empty"},
           {with_devices("{}"), "a device has no rank_id"},
           {with_devices(R"({"rank_id": "1x"})"), "rank_id is \"1x\""},
           {with_devices(R"({"rank_id": [0]})"), "rank_id is a list"},
           {with_devices(R"({"rank_id": "1024"})"), "up to 1023"},
           {with_devices(R"({"rank_id": "1"})"), "no device has rank_id 0"},
           {with_devices(R"({"rank_id": "0"}, {"rank_id": "0"})"), "two devices have rank_id 0"},
           {with_devices(R"({"rank_id": "0", "device_port": "70000"})"), "device_port is \"70000\""},
           {R"({"server_list": [{"server_id": "node")" + second_server, "is an IP address"}}) {
    EXPECT_REFUSED(JoinByTable(text), HCCL_E_PARA, message);
  }
  HcclComm comm = nullptr;
  EXPECT_REFUSED(HcclCommInitClusterInfo("no/such/table.json", 0, &comm), HCCL_E_OPEN_FILE_FAILURE, "cannot be read");
}

TEST(Joining, AHostThatNamesNoInterfaceIsToldSo) {
  OnCluster({2, 2, Joining::kLeftToTheTest, true, {{"HCCL_CONNECT_TIMEOUT", "20"}}, -1, false}, [](Rank& self) {
    EXPECT_REFUSED(HcclCommInitClusterInfo(self.rank_table, self.rank, &self.world), HCCL_E_PARA,
                   "HCCL_IF_IP or HCCL_SOCKET_IFNAME must name");
    if (self.rank == 1) {
      EXPECT_REFUSED(HcclCommInitRootInfo(2, self.root_info, 1, &self.world), HCCL_E_NETWORK,
                     "reaches other hosts only if");
    }
    self.meet();
  });
}

TEST(Joining, BadArgumentsAreRefused) {
  OnThreads(1, [](Rank& self) {
    std::array<int32_t, 2> devices = {1, 1};
    std::array<HcclComm, 2> comms{};
    HcclComm* comm = comms.data();
    EXPECT_REFUSED(HcclCommInitAll(2, devices.data(), comm), HCCL_E_PARA, "devices holds 1 twice");
    devices[1] = 5000;
    EXPECT_REFUSED(HcclCommInitAll(2, devices.data(), comm), HCCL_E_PARA, "is 5000");
    EXPECT_REFUSED(HcclCommInitAll(0, devices.data(), comm), HCCL_E_PARA, "ndev is 0");
    EXPECT_REFUSED(HcclCommInitAll(1, nullptr, comm), HCCL_E_PTR, "devices is null");
    const HcclRootInfo zeros{};
    EXPECT_REFUSED(HcclCommInitRootInfo(1, &zeros, 0, comm), HCCL_E_PARA, "is not from HcclGetRootInfo");
    EXPECT_REFUSED(HcclCommInitRootInfo(2, &zeros, 2, comm), HCCL_E_PARA, "rank is 2");
    EXPECT_REFUSED(HcclCommInitRootInfo(1025, &zeros, 0, comm), HCCL_E_PARA, "nRanks is 1025");
    HcclCommConfig config{};
    EXPECT_REFUSED(HcclCommInitRootInfoConfig(1, &zeros, 0, &config, comm), HCCL_E_PARA, "HcclCommConfigInit");
    config = ConfigNamed(std::string(128, 'n'));
    EXPECT_REFUSED(HcclCommInitRootInfoConfig(1, &zeros, 0, &config, comm), HCCL_E_PARA, "hcclCommName has no end");

    config = ConfigNamed("taken");
    std::array<uint32_t, 2> ids = {0, 1};
    EXPECT_REFUSED(HcclCreateSubCommConfig(&self.world, 2, ids.data(), 1, 0, &config, comm), HCCL_E_PARA,
                   "rankIds holds 1");
    EXPECT_REFUSED(HcclCreateSubCommConfig(&self.world, 1, ids.data(), 1, 1, &config, comm), HCCL_E_PARA,
                   "subCommRankId is 1");
    EXPECT_EQ(comms[0], nullptr);
    ASSERT_OK(HcclCreateSubCommConfig(&self.world, 1, ids.data(), 1, 0, &config, comm));
    EXPECT_REFUSED(HcclCreateSubCommConfig(&self.world, 1, ids.data(), 2, 0, &config, &comms[1]), HCCL_E_PARA,
                   "named \"taken\"");
    EXPECT_REFUSED(HcclCreateSubCommConfig(comm, 1, ids.data(), 2, 0, &config, &comms[1]), HCCL_E_NOT_SUPPORT,
                   "divided again");
    EXPECT_OK(HcclCommDestroy(comms[0]));
    EXPECT_REFUSED(HcclGetRankId(comms[0], ids.data()), HCCL_E_PARA, "is not a live HcclComm");
    EXPECT_REFUSED(HcclGetCommName(self.world, nullptr), HCCL_E_PTR, "commName is null");
    EXPECT_THAT(HcclGetErrorString(HCCL_E_TIMEOUT), testing::HasSubstr("in time"));
  });
}

}  // namespace
}  // namespace foothill::test
