#include "comm/join.h"

#include <utility>

#include "comm/process_transport.h"
#include "comm/rank_table.h"

namespace foothill {
namespace {

std::shared_ptr<Communicator> Join(const Invitation& invitation, RankInfo rank_info, const std::stop_token& stop = {}) {
  if (rank_info.size < 1 || rank_info.size > kMostRanks || rank_info.rank < 0 || rank_info.rank >= rank_info.size) {
    Refuse("this is rank {} of {}, expected 1 to {} ranks, numbered from 0", rank_info.rank, rank_info.size,
           kMostRanks);
  }
  Meeting meeting = Meet(invitation, rank_info, stop);
  if (rank_info.name.empty()) rank_info.name = fmt::format("foothill_{:016x}", meeting.id);
  return Communicator::Create(rank_info, ConnectRanks(std::move(meeting), rank_info));
}

}  // namespace

std::vector<std::byte> CreateRootInfo() { return EncodeMessage(OpenRendezvous().ToMessage()); }

std::shared_ptr<Communicator> JoinByRootInfo(std::span<const std::byte> root_info, RankInfo rank_info,
                                             const std::stop_token& stop) {
  return Join(Invitation::FromRootInfo(root_info), std::move(rank_info), stop);
}

std::shared_ptr<Communicator> JoinByRankTable(const char* path, uint32_t rank, Backend& backend, int device,
                                              std::string name) {
  const RankTable table = ReadRankTable(path);
  if (std::cmp_greater_equal(rank, table.size)) {
    Refuse("rank is {}, but the rank table has ranks 0 to {}", rank, table.size - 1);
  }
  const std::string own_ip = ListeningAddress();
  if (table.root_ip && !IsLoopback(*table.root_ip) && IsLoopback(own_ip)) {
    Fail(Fault::kInvalidSetting,
         "the rank table has several servers, so HCCL_IF_IP or HCCL_SOCKET_IFNAME must name the "
         "interface that reaches them");
  }
  const Invitation invitation{{table.root_ip.value_or(own_ip), table.port}, table.digest, /*from_table=*/true};
  if (rank == 0) OpenRendezvous({own_ip, table.port}, table.digest);
  return Join(invitation, {&backend, device, static_cast<int>(rank), table.size, std::move(name)});
}

}  // namespace foothill
