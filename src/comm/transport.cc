#include "comm/transport.h"

#include "core/settings.h"

namespace foothill {

std::string Seat::Describe(int some_rank) const { return fmt::format("rank {} of {}", some_rank, Quoted(name)); }

Deadline OperationDeadline() {
  const int seconds = GetSettings().exec_seconds;
  return seconds == 0 ? Deadline() : Clock::now() + std::chrono::seconds(seconds);
}

Error PeerTimedOut(const Seat& seat, int peer) {
  return {Fault::kPeerTimeout,
          fmt::format("{} did not answer rank {} within {} s (HCCL_EXEC_TIMEOUT): it made no matching call, has "
                      "stalled, or cannot be reached",
                      seat.Describe(peer), seat.rank, GetSettings().exec_seconds)};
}

Error PeerLeft(const Seat& seat, int peer) {
  return {Fault::kPeerFailed,
          fmt::format("{} destroyed its communicator while rank {} needed it", seat.Describe(peer), seat.rank)};
}

}  // namespace foothill
