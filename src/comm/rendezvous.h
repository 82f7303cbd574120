// Where ranks first meet. A thread of one process collects every rank's address, and sends each of them the list.
#pragma once

#include <span>
#include <stop_token>
#include <vector>

#include "comm/control_message.h"
#include "comm/transport.h"

namespace foothill {

struct Invitation {
  Endpoint rendezvous;
  Secret secret{};
  bool from_table = false;  // then the rendezvous may open after its first callers

  ControlMessage ToMessage() const {
    return {.kind = ControlMessage::Kind::kRootInfo, .secret = secret, .endpoint = rendezvous};
  }
  // Refuses bytes that do not start with such a message.
  static Invitation FromRootInfo(std::span<const std::byte> bytes);
};

// Each serves one communicator, and then closes.
Invitation OpenRendezvous();
Invitation OpenRendezvous(const Endpoint& endpoint, const Secret& secret);

struct Meeting {
  uint64_t id = 0;                      // not secret
  std::vector<ControlMessage> members;  // by rank, each with the communicator's secret
  Socket listener;                      // at this rank's endpoint
};

// Waits for all ranks, until HCCL_CONNECT_TIMEOUT after the first.
Meeting Meet(const Invitation& invitation, const RankInfo& rank_info, const std::stop_token& stop = {});

Clock::time_point ConnectDeadline();

}  // namespace foothill
