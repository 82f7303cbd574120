#include "comm/rendezvous.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <thread>

#include "comm/acceptor.h"
#include "comm/gpu_exchange.h"
#include "core/settings.h"

namespace foothill {
namespace {

class Rendezvous {
 public:
  Rendezvous(Socket listener, const Secret& secret)
      : acceptor_(std::in_place, std::move(listener), ControlMessage::Kind::kHello, secret) {}

  void Serve() {
    std::optional<Error> failure;
    // After a failure it stays open, so that the late ranks too hear the cause.
    while (callers_ < size_ && Clock::now() < deadline_) {
      try {
        std::vector<int> waiting;
        waiting.reserve(joined_.size());
        for (const auto& [rank, connection] : joined_) waiting.push_back(connection.stream.descriptor());
        if (auto connection = acceptor_->Accept(deadline_, waiting)) Welcome(std::move(*connection), failure);
        CheckNobodyLeft();
      } catch (const std::exception&) {
        if (failure) break;
        failure = CurrentError();
        Dismiss(*failure);
      }
    }
    acceptor_.reset();  // the port is free before any rank can want it again
    if (failure) return;
    if (std::ssize(joined_) < size_) {
      Dismiss(Absentees());
    } else {
      SendRoster();
    }
  }

 private:
  void Welcome(Acceptor::Connection connection, const std::optional<Error>& failure) {
    const ControlMessage& hello = connection.message;
    if (callers_++ == 0) {
      size_ = hello.size;
      deadline_ = ConnectDeadline();
    }
    if (const std::optional<Error> objection = failure ? failure : Objection(hello)) {
      connection.stream.Send(ControlMessage::Failure(*objection));
      if (!failure) throw Error(*objection);
      return;
    }
    joined_.emplace(hello.rank, std::move(connection));
  }

  std::optional<Error> Objection(const ControlMessage& hello) const {
    for (const auto& [rank, connection] : joined_) {
      const ControlMessage& other = connection.message;
      std::string reason;
      if (other.size != hello.size) {
        reason =
            fmt::format("rank {} expects {} ranks, but rank {} expects {}", rank, other.size, hello.rank, hello.size);
      } else if (rank == hello.rank) {
        reason = fmt::format("two callers claim rank {}", rank);
      } else if (other.process == hello.process && other.device == hello.device) {
        reason = fmt::format("ranks {} and {} are both on device {} of one process", rank, hello.rank, hello.device);
      } else if (IsLoopback(other.endpoint.ip) != IsLoopback(hello.endpoint.ip)) {
        reason =
            fmt::format("rank {} listens on {}, but rank {} on {}: set HCCL_IF_IP or HCCL_SOCKET_IFNAME for every rank",
                        rank, other.endpoint.ip, hello.rank, hello.endpoint.ip);
      }
      if (!reason.empty()) return Error(Fault::kRanksDisagree, reason);
    }
    return std::nullopt;
  }

  void CheckNobodyLeft() {
    for (auto& [rank, connection] : joined_) {
      if (connection.stream.TryRead() || connection.stream.ended()) {
        Fail(Fault::kPeerFailed, "rank {} was lost before all ranks had joined", rank);
      }
    }
  }

  Error Absentees() const {
    std::vector<int> absent;
    for (int rank = 0; rank < size_; ++rank) {
      if (!joined_.contains(rank)) absent.push_back(rank);
    }
    return {Fault::kPeerTimeout, fmt::format("after {} s (HCCL_CONNECT_TIMEOUT), these ranks have not joined: {}",
                                             GetSettings().connect_seconds, fmt::join(absent, ", "))};
  }

  void Dismiss(const Error& cause) {
    for (const auto& [rank, connection] : std::exchange(joined_, {}))
      connection.stream.Send(ControlMessage::Failure(cause));
  }

  void SendRoster() {
    const Secret secret = RandomSecret();
    for (auto& [rank, member] : joined_) {
      member.message.kind = ControlMessage::Kind::kMember;
      member.message.secret = secret;
    }
    for (const auto& [rank, connection] : joined_) {
      for (const auto& [member_rank, member] : joined_ | std::views::reverse) {
        if (!connection.stream.Send(member.message)) break;
      }
    }
  }

  std::optional<Acceptor> acceptor_;
  // Rank 0 is answered last: it is usually in this process, which it may end as soon as it has heard.
  std::map<int, Acceptor::Connection, std::greater<>> joined_;
  int callers_ = 0;
  int size_ = 1;
  Clock::time_point deadline_ = Clock::now() + std::chrono::hours(2);  // for a root info that is never used
};

Socket CallRendezvous(const Invitation& invitation) {
  const auto deadline = ConnectDeadline();
  while (true) {
    try {
      return Socket::Connect(invitation.rendezvous, deadline);
    } catch (const Error& error) {
      if (!invitation.from_table) {
        Fail(Fault::kNetwork,
             "{} (a root info serves one communicator, while its process lives, and reaches other hosts only if "
             "HCCL_IF_IP or HCCL_SOCKET_IFNAME is set there)",
             error.what());
      }
      if (Clock::now() >= deadline) {
        Fail(Fault::kPeerTimeout, "after {} s (HCCL_CONNECT_TIMEOUT), rank 0 has not joined: {}",
             GetSettings().connect_seconds, error.what());
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

Invitation Invitation::FromRootInfo(std::span<const std::byte> bytes) {
  std::optional<ControlMessage> message;
  try {
    message = ParseMessage(bytes);
  } catch (const Error&) {
    message.reset();
  }
  if (!message || message->kind != ControlMessage::Kind::kRootInfo || message->endpoint.ip.empty()) {
    Refuse("rootInfo is not from HcclGetRootInfo of this version of Foothill");
  }
  return {message->endpoint, message->secret};
}

Clock::time_point ConnectDeadline() { return Clock::now() + std::chrono::seconds(GetSettings().connect_seconds); }

Invitation OpenRendezvous() { return OpenRendezvous({ListeningAddress(), 0}, RandomSecret()); }

Invitation OpenRendezvous(const Endpoint& endpoint, const Secret& secret) {
  Socket listener = Socket::Listen(endpoint);
  Invitation invitation{{endpoint.ip, listener.port()}, secret};
  std::thread(&Rendezvous::Serve, Rendezvous(std::move(listener), secret)).detach();
  return invitation;
}

Meeting Meet(const Invitation& invitation, const RankInfo& rank_info, const std::stop_token& stop) {
  static const uint64_t this_process = RandomSecret()[0];
  const std::string ip = ListeningAddress();
  Meeting meeting{.members = {}, .listener = Socket::Listen({ip, 0})};
  ControlStream rendezvous(CallRendezvous(invitation));
  rendezvous.Send({ControlMessage::Kind::kHello,
                   invitation.secret,
                   rank_info.rank,
                   rank_info.size,
                   rank_info.device,
                   this_process,
                   {ip, meeting.listener.port()},
                   Fault::kPeerFailed,
                   LinkedGpuOf(rank_info)});
  const std::stop_callback hang_up(stop, [&] { shutdown(rendezvous.descriptor(), SHUT_RDWR); });

  // Later than the rendezvous's own deadline, since that one can say who is missing.
  const auto deadline = ConnectDeadline() + std::chrono::seconds(2);
  for (int rank = 0; rank < rank_info.size; ++rank) {
    std::optional<ControlMessage> message = rendezvous.Read(deadline);
    if (message && message->kind == ControlMessage::Kind::kFailure) throw message->ToError();
    if (!message && !rendezvous.ended()) {
      Fail(Fault::kPeerTimeout, "after {} s (HCCL_CONNECT_TIMEOUT), the rendezvous at {} has not answered",
           GetSettings().connect_seconds, invitation.rendezvous.ToString());
    }
    if (!message || message->kind != ControlMessage::Kind::kMember || message->rank != rank ||
        message->size != rank_info.size) {
      Fail(Fault::kNetwork, "the rendezvous at {} was lost before all ranks had joined",
           invitation.rendezvous.ToString());
    }
    meeting.members.push_back(std::move(*message));
  }
  meeting.id = meeting.members[0].secret[0] ^ meeting.members[0].secret[1];
  return meeting;
}

}  // namespace foothill
