#include "comm/transport.h"

#include "core/settings.h"

namespace foothill {

std::string RankInfo::Describe(int some_rank) const { return fmt::format("rank {} of {}", some_rank, Quoted(name)); }

Deadline OperationDeadline() {
  const int seconds = GetSettings().exec_seconds;
  return seconds == 0 ? Deadline() : Clock::now() + std::chrono::seconds(seconds);
}

Error PeerTimedOut(const RankInfo& rank_info, int peer) {
  return {Fault::kPeerTimeout,
          fmt::format("{} did not answer rank {} within {} s (HCCL_EXEC_TIMEOUT): it made no matching call, has "
                      "stalled, or cannot be reached",
                      rank_info.Describe(peer), rank_info.rank, GetSettings().exec_seconds)};
}

Error PeerLeft(const RankInfo& rank_info, int peer) {
  return {Fault::kPeerFailed, fmt::format("{} destroyed its communicator while rank {} needed it",
                                          rank_info.Describe(peer), rank_info.rank)};
}

}  // namespace foothill
