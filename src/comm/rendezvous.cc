#include "comm/rendezvous.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <thread>

#include "comm/lobby.h"
#include "core/settings.h"

namespace foothill {
namespace {

class Rendezvous {
 public:
  Rendezvous(Socket listener, const Secret& secret)
      : lobby_(std::in_place, std::move(listener), Note::Kind::kHello, secret) {}

  void Serve() {
    std::optional<Error> failure;
    // After a failure it stays open, so that the late ranks too hear the cause.
    while (callers_ < size_ && Clock::now() < deadline_) {
      try {
        std::vector<int> waiting;
        waiting.reserve(guests_.size());
        for (const auto& [rank, guest] : guests_) waiting.push_back(guest.stream.descriptor());
        if (auto guest = lobby_->Admit(deadline_, waiting)) Welcome(std::move(*guest), failure);
        CheckNobodyLeft();
      } catch (const std::exception&) {
        if (failure) break;
        failure = CurrentError();
        Dismiss(*failure);
      }
    }
    lobby_.reset();  // the port is free before any rank can want it again
    if (failure) return;
    if (std::ssize(guests_) < size_) {
      Dismiss(Absentees());
    } else {
      SendRoster();
    }
  }

 private:
  void Welcome(Lobby::Guest guest, const std::optional<Error>& failure) {
    const Note& hello = guest.note;
    if (callers_++ == 0) {
      size_ = hello.size;
      deadline_ = ConnectDeadline();
    }
    if (const std::optional<Error> objection = failure ? failure : Objection(hello)) {
      guest.stream.Send(Note::Failure(*objection));
      if (!failure) throw Error(*objection);
      return;
    }
    guests_.emplace(hello.rank, std::move(guest));
  }

  std::optional<Error> Objection(const Note& hello) const {
    for (const auto& [rank, guest] : guests_) {
      const Note& other = guest.note;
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
    for (auto& [rank, guest] : guests_) {
      if (guest.stream.TryRead() || guest.stream.ended()) {
        Fail(Fault::kPeerFailed, "rank {} was lost before all ranks had joined", rank);
      }
    }
  }

  Error Absentees() const {
    std::vector<int> absent;
    for (int rank = 0; rank < size_; ++rank) {
      if (!guests_.contains(rank)) absent.push_back(rank);
    }
    return {Fault::kPeerTimeout, fmt::format("after {} s (HCCL_CONNECT_TIMEOUT), these ranks have not joined: {}",
                                             GetSettings().connect_seconds, fmt::join(absent, ", "))};
  }

  void Dismiss(const Error& cause) {
    for (const auto& [rank, guest] : std::exchange(guests_, {})) guest.stream.Send(Note::Failure(cause));
  }

  void SendRoster() {
    const Secret secret = RandomSecret();
    for (auto& [rank, member] : guests_) {
      member.note.kind = Note::Kind::kMember;
      member.note.secret = secret;
    }
    for (const auto& [rank, guest] : guests_) {
      for (const auto& [member_rank, member] : guests_ | std::views::reverse) {
        if (!guest.stream.Send(member.note)) break;
      }
    }
  }

  std::optional<Lobby> lobby_;
  // Rank 0 is answered last: it is usually in this process, which it may end as soon as it has heard.
  std::map<int, Lobby::Guest, std::greater<>> guests_;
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
  std::optional<Note> note;
  try {
    note = ParseNote(bytes);
  } catch (const Error&) {
    note.reset();
  }
  if (!note || note->kind != Note::Kind::kRootInfo || note->endpoint.ip.empty()) {
    Refuse("rootInfo is not from HcclGetRootInfo of this version of Foothill");
  }
  return {note->endpoint, note->secret};
}

Clock::time_point ConnectDeadline() { return Clock::now() + std::chrono::seconds(GetSettings().connect_seconds); }

Invitation OpenRendezvous() { return OpenRendezvous({ListeningAddress(), 0}, RandomSecret()); }

Invitation OpenRendezvous(const Endpoint& endpoint, const Secret& secret) {
  Socket listener = Socket::Listen(endpoint);
  Invitation invitation{{endpoint.ip, listener.port()}, secret};
  std::thread(&Rendezvous::Serve, Rendezvous(std::move(listener), secret)).detach();
  return invitation;
}

Meeting Meet(const Invitation& invitation, const Seat& seat, const std::stop_token& stop) {
  static const uint64_t this_process = RandomSecret()[0];
  const std::string ip = ListeningAddress();
  Meeting meeting{.members = {}, .listener = Socket::Listen({ip, 0})};
  NoteStream rendezvous(CallRendezvous(invitation));
  rendezvous.Send({Note::Kind::kHello,
                   invitation.secret,
                   seat.rank,
                   seat.size,
                   seat.device,
                   this_process,
                   {ip, meeting.listener.port()}});
  const std::stop_callback hang_up(stop, [&] { shutdown(rendezvous.descriptor(), SHUT_RDWR); });

  // Later than the rendezvous's own deadline, since that one can say who is missing.
  const auto deadline = ConnectDeadline() + std::chrono::seconds(2);
  for (int rank = 0; rank < seat.size; ++rank) {
    std::optional<Note> note = rendezvous.Read(deadline);
    if (note && note->kind == Note::Kind::kFailure) throw note->ToError();
    if (!note && !rendezvous.ended()) {
      Fail(Fault::kPeerTimeout, "after {} s (HCCL_CONNECT_TIMEOUT), the rendezvous at {} has not answered",
           GetSettings().connect_seconds, invitation.rendezvous.ToString());
    }
    if (!note || note->kind != Note::Kind::kMember || note->rank != rank || note->size != seat.size) {
      Fail(Fault::kNetwork, "the rendezvous at {} was lost before all ranks had joined",
           invitation.rendezvous.ToString());
    }
    meeting.members.push_back(std::move(*note));
  }
  meeting.id = meeting.members[0].secret[0] ^ meeting.members[0].secret[1];
  return meeting;
}

}  // namespace foothill
