#include <cstring>
#include <vector>

#include "api/hccl/hccl_door.h"
#include "comm/join.h"
#include "runtime/backends.h"
#include "runtime/context.h"
#include "runtime/devices.h"

using namespace foothill;

namespace {

HcclComm HandleOf(std::shared_ptr<Communicator> communicator) {
  return HandleTable<Communicator>::Get().Add(std::move(communicator));
}

void CheckRankCount(uint32_t count, std::string_view name) {
  if (count == 0 || count > kMostRanks) Refuse("{} is {}, expected 1 to {}", name, count, kMostRanks);
}

std::string ConfiguredName(const HcclCommConfig* config) {
  uint32_t magic = 0;
  std::memcpy(&magic, Required(config, "config").reserved + sizeof(size_t), sizeof magic);
  if (magic != HCCL_COMM_CONFIG_MAGIC_WORD) Refuse("config was not filled by HcclCommConfigInit");
  const size_t length = strnlen(config->hcclCommName, COMM_NAME_MAX_LENGTH);
  if (length > kLongestGroupName) Refuse("hcclCommName has no end within its {} bytes", COMM_NAME_MAX_LENGTH);
  return {config->hcclCommName, length};
}

void InitRootInfo(uint32_t size, const HcclRootInfo* root_info, uint32_t rank, std::string name, HcclComm* comm) {
  const auto bytes = std::as_bytes(std::span(Required(root_info, "rootInfo").internal));
  HcclComm& result = Required(comm, "comm");
  CheckRankCount(size, "nRanks");
  if (rank >= size) Refuse("rank is {}, expected 0 to {}", rank, size - 1);
  result = HandleOf(JoinByRootInfo(bytes, {&DeviceBackend(), Context::Current()->device(), static_cast<int>(rank),
                                           static_cast<int>(size), std::move(name)}));
}

void InitClusterInfo(const char* path, uint32_t rank, std::string name, HcclComm* comm) {
  Required(path, "clusterInfo");
  HcclComm& result = Required(comm, "comm");
  result = HandleOf(JoinByRankTable(path, rank, DeviceBackend(), Context::Current()->device(), std::move(name)));
}

}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is CANN's
HcclResult HcclCommInitAll(uint32_t ndev, int32_t* devices, HcclComm* comms) {
  return HcclDoor(__func__, [&] {
    Required(devices, "devices");
    Required(comms, "comms");
    CheckRankCount(ndev, "ndev");
    for (const int device : std::span(devices, ndev)) CheckDevice(device, "an entry of devices");
    for (auto& made : Communicator::CreateAll(DeviceBackend(), {devices, ndev})) *comms++ = HandleOf(std::move(made));
  });
}

HcclResult HcclGetRootInfo(HcclRootInfo* rootInfo) {
  return HcclDoor(__func__, [&] {
    HcclRootInfo& result = Required(rootInfo, "rootInfo");
    const std::vector<std::byte> bytes = CreateRootInfo();
    result = {};
    std::memcpy(result.internal, bytes.data(), bytes.size());
  });
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo* rootInfo, uint32_t rank, HcclComm* comm) {
  return HcclDoor(__func__, [&] { InitRootInfo(nRanks, rootInfo, rank, "", comm); });
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo* rootInfo, uint32_t rank,
                                      const HcclCommConfig* config, HcclComm* comm) {
  return HcclDoor(__func__, [&] { InitRootInfo(nRanks, rootInfo, rank, ConfiguredName(config), comm); });
}

HcclResult HcclCommInitClusterInfo(const char* clusterInfo, uint32_t rank, HcclComm* comm) {
  return HcclDoor(__func__, [&] { InitClusterInfo(clusterInfo, rank, "", comm); });
}

HcclResult HcclCommInitClusterInfoConfig(const char* clusterInfo, uint32_t rank, HcclCommConfig* config,
                                         HcclComm* comm) {
  return HcclDoor(__func__, [&] { InitClusterInfo(clusterInfo, rank, ConfiguredName(config), comm); });
}

HcclResult HcclCreateSubCommConfig(HcclComm* comm, uint32_t rankNum, uint32_t* rankIds, uint64_t subCommId,
                                   uint32_t subCommRankId, HcclCommConfig* config, HcclComm* subComm) {
  return HcclDoor(__func__, [&] {
    constexpr uint64_t kNotAMember = 0xFFFFFFFF;
    const auto parent = FindCommunicator(Required(comm, "comm"));
    if (rankIds == nullptr && subCommId == kNotAMember) return;
    Required(rankIds, "rankIds");
    HcclComm& result = Required(subComm, "subComm");
    CheckRankCount(rankNum, "rankNum");
    const std::vector<int> members(rankIds, rankIds + rankNum);
    result = HandleOf(parent->Split(subCommId, members, static_cast<int>(subCommRankId), ConfiguredName(config)));
  });
}

HcclResult HcclCommDestroy(HcclComm comm) {
  return HcclDoor(__func__, [&] { HandleTable<Communicator>::Get().Remove(comm, "comm")->Close(); });
}

HcclResult HcclGetCommName(HcclComm comm, char* commName) {
  return HcclDoor(__func__, [&] {
    const auto found = FindCommunicator(comm);
    std::memcpy(&Required(commName, "commName"), found->rank_info().name.c_str(), found->rank_info().name.size() + 1);
  });
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t* rankSize) {
  return HcclDoor(__func__, [&] { Required(rankSize, "rankSize") = FindCommunicator(comm)->rank_info().size; });
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank) {
  return HcclDoor(__func__, [&] { Required(rank, "rank") = FindCommunicator(comm)->rank_info().rank; });
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult* asyncError) {
  std::optional<Error> failure;
  const HcclResult status = HcclDoor(__func__, [&] {
    Required(asyncError, "asyncError");
    failure = FindCommunicator(comm)->Failure();
  });
  if (status != HCCL_SUCCESS) return status;
  *asyncError = HcclDoor(__func__, [&] {
    if (failure) throw Error(*failure);
  });
  return HCCL_SUCCESS;
}
