// Runs a test's body on every rank of a communicator, as threads, processes or hosts.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "hccl/hccl.h"
#include "support/device.h"

namespace foothill::test {

enum class Joining : uint8_t { kInitAll, kRootInfo, kRankTable, kLeftToTheTest };

struct Cluster {
  int ranks = 2;
  int processes = 1;  // each with an equal share of the ranks
  Joining joining = processes == 1 ? Joining::kInitAll : Joining::kRootInfo;
  bool two_hosts = false;  // network namespaces, each with half the processes, joined by the interface "wire"
  std::map<std::string, std::string> variables{};
  int killed_rank = -1;  // its process is expected to die of SIGKILL
  bool hosts_name_the_wire = true;
};

// What a body is given, with the device of that number current.
struct Rank {
  int rank = 0;
  int size = 0;
  aclrtStream stream = nullptr;
  HcclComm world = nullptr;  // destroyed afterwards, unless the body sets it to null
  const HcclRootInfo* root_info = nullptr;
  const char* rank_table = nullptr;
  // Waits for all ranks, and does not use the library.
  std::function<void()> meet;

  int Synchronize() const { return aclrtSynchronizeStreamWithTimeout(stream, 60'000); }
  // The caller must destroy it.
  HcclComm Split(const std::vector<uint32_t>& members, uint64_t id) const;
};

using RankBody = std::function<void(Rank&)>;

// On threads of this process, with HcclCommInitAll.
void OnThreads(int ranks, const RankBody& body);

// In fresh processes, so it is for tests that have not used the library. Skips the test, with the reason, where such a
// cluster cannot run.
void OnCluster(const Cluster& cluster, const RankBody& body);

// A TCP port on loopback that was free a moment ago.
int FreePort();

// For the names of parameterised tests.
std::string NameOfCluster(const testing::TestParamInfo<Cluster>& info);
void PrintTo(const Cluster& cluster, std::ostream* out);

}  // namespace foothill::test
