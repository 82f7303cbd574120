#include "support/ranks.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <numeric>
#include <thread>

namespace foothill::test {
namespace {

// Memory that forked ranks share.
struct Noticeboard {
  pthread_barrier_t barrier;
  HcclRootInfo root_info;
};

std::shared_ptr<Noticeboard> MakeNoticeboard(int ranks) {
  auto* board = static_cast<Noticeboard*>(
      mmap(nullptr, sizeof(Noticeboard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&board->barrier, &shared, ranks);
  return {board, [](Noticeboard* memory) { munmap(memory, sizeof(Noticeboard)); }};
}

std::string HostAddress(int host) { return "10.0.0." + std::to_string(host + 1); }

// Leaves this process, and so all that it forks, cut off from every real network.
std::array<int, 2> MakeTwoHosts() {
  const std::string user = std::to_string(getuid());
  EXPECT_EQ(unshare(CLONE_NEWUSER), 0);
  std::ofstream("/proc/self/uid_map") << "0 " + user + " 1";
  std::array<int, 2> hosts{};
  for (int& host : hosts) {
    EXPECT_EQ(unshare(CLONE_NEWNET), 0);
    host = open("/proc/self/ns/net", O_RDONLY);
  }
  // NOLINTNEXTLINE(bugprone-command-processor)
  const auto run = [](const std::string& command) { EXPECT_EQ(std::system(command.c_str()), 0) << command; };
  run("ip link add wire type veth peer name wire netns /proc/self/fd/" + std::to_string(hosts[0]));
  for (const int host : {0, 1}) {
    EXPECT_EQ(setns(hosts[host], CLONE_NEWNET), 0);
    run("ip address add " + HostAddress(host) + "/24 dev wire && ip link set wire up && ip link set lo up");
  }
  return hosts;
}

// In a file with no name, which forks inherit.
std::string WriteRankTable(const Cluster& cluster) {
  const int servers = cluster.two_hosts ? 2 : 1;
  const std::string port = std::to_string(FreePort());
  std::string list;
  for (int server = 0; server < servers; ++server) {
    list += R"({"server_id": "node", "device": [)";
    for (int rank = server * cluster.ranks / servers; rank < (server + 1) * cluster.ranks / servers; ++rank) {
      list += R"({"device_ip": ")" + HostAddress(server) + R"(", "device_port": ")" + port + R"(", "rank_id": ")" +
              std::to_string(rank) + "\"},";
    }
    list.back() = ']';
    list += "},";
  }
  list.pop_back();
  std::string path = "/proc/self/fd/" + std::to_string(memfd_create("table", 0));
  std::ofstream(path) << R"({"status": "completed", "version": "1.0", "server_list": [)" << list << "]}";
  return path;
}

void RunRanksOfProcess(const Cluster& cluster, int process, Noticeboard& board, const std::string& table,
                       const RankBody& body) {
  std::vector<HcclComm> comms(cluster.ranks);
  if (cluster.joining == Joining::kInitAll) {
    std::vector<int32_t> devices(cluster.ranks);
    std::iota(devices.begin(), devices.end(), 0);
    ASSERT_OK(HcclCommInitAll(cluster.ranks, devices.data(), comms.data()));
  }
  const auto run = [&](int number) {
    Rank self{number, cluster.ranks, nullptr, comms[number], &board.root_info, table.c_str(), [&] {
                pthread_barrier_wait(&board.barrier);
              }};
    EXPECT_OK(aclrtSetDevice(number));
    EXPECT_OK(aclrtCreateStream(&self.stream));
    if (cluster.joining == Joining::kRootInfo || cluster.joining == Joining::kLeftToTheTest) {
      if (number == 0) {
        EXPECT_OK(HcclGetRootInfo(&board.root_info));
      }
      self.meet();
    }
    if (cluster.joining == Joining::kRootInfo) {
      ASSERT_OK(HcclCommInitRootInfo(cluster.ranks, &board.root_info, number, &self.world));
    } else if (cluster.joining == Joining::kRankTable) {
      ASSERT_OK(HcclCommInitClusterInfo(table.c_str(), number, &self.world));
    }
    SCOPED_TRACE("rank " + std::to_string(number));
    body(self);
    if (self.world != nullptr) {
      EXPECT_OK(HcclCommDestroy(self.world));
    }
    EXPECT_OK(aclrtResetDeviceForce(number));
  };
  const int share = cluster.ranks / cluster.processes;
  std::vector<std::jthread> threads;
  threads.reserve(share);
  for (int index = 0; index < share; ++index) threads.emplace_back(run, process * share + index);
}

// Forks return from this too, and end as InFreshProcess ends any process.
void ForkRanks(const Cluster& cluster, const RankBody& body) {
  alarm(120);
  const auto hosts = cluster.two_hosts ? MakeTwoHosts() : std::array<int, 2>();
  const auto board = MakeNoticeboard(cluster.ranks);
  const std::string table = WriteRankTable(cluster);
  if (cluster.processes == 1) {
    RunRanksOfProcess(cluster, 0, *board, table, body);
    return;
  }
  std::vector<pid_t> children;
  for (int process = 0; process < cluster.processes; ++process) {
    if (children.emplace_back(fork()) != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (cluster.two_hosts) {
      const int host = 2 * process / cluster.processes;
      EXPECT_EQ(setns(hosts[host], CLONE_NEWNET), 0);
      if (cluster.hosts_name_the_wire)
        setenv(host == 0 ? "HCCL_IF_IP" : "HCCL_SOCKET_IFNAME", host == 0 ? HostAddress(0).c_str() : "^lo", 1);
    }
    RunRanksOfProcess(cluster, process, *board, table, body);
    return;
  }
  for (int process = 0; process < cluster.processes; ++process) {
    int status = 0;
    waitpid(children[process], &status, 0);
    EXPECT_EQ(status, process == cluster.killed_rank ? SIGKILL : 0) << "process " << process;
  }
}

}  // namespace

HcclComm Rank::Split(const std::vector<uint32_t>& members, uint64_t id) const {
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  HcclComm parent = world;
  HcclComm made = nullptr;
  std::vector<uint32_t> ids = members;
  const uint32_t place = std::ranges::find(ids, rank) - ids.begin();
  EXPECT_OK(HcclCreateSubCommConfig(&parent, ids.size(), ids.data(), id, place, &config, &made));
  return made;
}

void OnThreads(int ranks, const RankBody& body) {
  RunRanksOfProcess({.ranks = ranks}, 0, *MakeNoticeboard(ranks), "", body);
}

void OnCluster(const Cluster& cluster, const RankBody& body) {
#ifndef FOOTHILL_PROCESS_RANKS
  if (cluster.processes > 1) GTEST_SKIP() << "this build lacks Gloo, or has ThreadSanitizer, which cannot see into it";
#endif
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (cluster.two_hosts && std::system("unshare -rn ip link add type veth") != 0) {
    GTEST_SKIP() << "network namespaces cannot be made here: unshare -rn ip link add type veth";
  }
  std::map<std::string, std::string> variables = cluster.variables;
  variables.insert({{"FOOTHILL_DEVICES", "64"}, {"HCCL_IF_IP", ""}, {"HCCL_SOCKET_IFNAME", ""}});
  InFreshProcess(variables, [&] { ForkRanks(cluster, body); });
}

int FreePort() {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  socklen_t length = sizeof address;
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(bind(probe, reinterpret_cast<sockaddr*>(&address), length), 0);
  getsockname(probe, reinterpret_cast<sockaddr*>(&address), &length);
  close(probe);
  return ntohs(address.sin_port);
}

void PrintTo(const Cluster& cluster, std::ostream* out) {
  constexpr std::array kJoinings = {"InitAll", "RootInfo", "RankTable", "Unjoined"};
  *out << cluster.ranks << "RanksIn" << cluster.processes << (cluster.two_hosts ? "OnTwoHosts" : "") << "By"
       << kJoinings[static_cast<size_t>(cluster.joining)];
}

std::string NameOfCluster(const testing::TestParamInfo<Cluster>& info) { return testing::PrintToString(info.param); }

}  // namespace foothill::test
