#include "comm/process_transport.h"

#include <dlfcn.h>

#include <algorithm>

#include "comm/link_exchange.h"
#include "comm/lobby.h"
#include "comm/thread_transport.h"
#include "core/module.h"
#include "core/settings.h"

namespace foothill {
namespace {

std::shared_ptr<Links> CreateLinks(const std::string& ip, const Seat& seat) {
  // libtorch exports another Gloo under the same names, so the module must prefer its own. Sanitizers forbid that.
  const int binding = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") == nullptr ? RTLD_DEEPBIND : 0;
  static auto* const create = reinterpret_cast<decltype(&FoothillGlooLinks)>(
      LoadModule({"libfoothill_gloo.so", "FoothillGlooLinks", "Gloo", "libgloo-dev", Fault::kUnsupported, binding}));
  try {
    return std::shared_ptr<Links>(create(ip.c_str(), seat.rank, seat.size));
  } catch (const std::exception& error) {
    Fail(Fault::kNetwork, "Gloo cannot use the address {}: {}", ip, error.what());
  }
}

// Each rank calls those below it.
std::vector<NoteStream> GreetPeers(Meeting& meeting, const Seat& seat) {
  const auto deadline = ConnectDeadline();
  const Secret& secret = meeting.members[0].secret;
  std::vector<NoteStream> streams(seat.size);
  for (int peer = 0; peer < seat.rank; ++peer) {
    try {
      streams[peer] = NoteStream(Socket::Connect(meeting.members[peer].endpoint, deadline));
    } catch (const Error& error) {
      Fail(Fault::kNetwork, "rank {} cannot reach rank {}: {}", seat.rank, peer, error.what());
    }
    streams[peer].Send({Note::Kind::kGreeting, secret, seat.rank, seat.size});
  }
  Lobby lobby(std::move(meeting.listener), Note::Kind::kGreeting, secret);
  for (int peer = seat.rank + 1; peer < seat.size; ++peer) {
    while (streams[peer].ended()) {
      if (Clock::now() >= deadline) {
        Fail(Fault::kPeerTimeout, "after {} s (HCCL_CONNECT_TIMEOUT), rank {} has not reached rank {} at {}",
             GetSettings().connect_seconds, peer, seat.rank, meeting.members[seat.rank].endpoint.ToString());
      }
      auto guest = lobby.Admit(deadline);
      if (guest && guest->note.rank > seat.rank && guest->note.rank < seat.size) {
        streams[guest->note.rank] = std::move(guest->stream);
      }
    }
  }
  return streams;
}

class ProcessTransport final : public Transport {
 public:
  ProcessTransport(Meeting meeting, const Seat& seat, std::vector<bool> is_local, std::unique_ptr<Transport> local)
      : seat_(seat), is_local_(std::move(is_local)), local_(std::move(local)), staging_(seat) {
    const std::string ip = meeting.members[seat.rank].endpoint.ip;
    std::vector<NoteStream> streams = GreetPeers(meeting, seat);
    watch_ = std::make_unique<PeerWatch>(seat, std::move(streams), CreateLinks(ip, seat), *local_);
    std::vector<int> remote;
    for (int rank = 0; rank < seat.size; ++rank) {
      if (!is_local_[rank]) remote.push_back(rank);
    }
    watch_->ConnectLinks(remote);
  }

  std::unique_ptr<Exchange> Open(Channel channel, Queue* queue) override {
    return OpenLinkExchange({seat_, is_local_, *local_, *watch_, staging_}, channel, queue);
  }

  void Abort(const Error& cause) override { watch_->Abort(cause); }
  std::optional<Error> Failure() const override { return watch_->Failure(); }

  bool IsInOneProcess() const override { return false; }

  void Leave() override {
    local_->Leave();
    watch_->Leave();
  }

  // The first member opens a rendezvous, and invites the others over this communicator.
  std::unique_ptr<Transport> Split(uint64_t id, std::span<const int> members, const Seat& seat) override {
    if (std::ranges::all_of(members, [this](int rank) { return is_local_[rank]; })) {
      return local_->Split(id, members, seat);
    }
    struct {
      uint64_t id;
      std::array<std::byte, 120> root_info;
    } message{id, {}};
    const TensorView bytes = TensorView::Bytes(&message, sizeof message);
    const std::unique_ptr<Exchange> exchange = Open(Channel::kSetup, nullptr);
    if (seat.rank == 0) {
      std::ranges::copy(EncodeNote(OpenRendezvous().ToNote()), message.root_info.begin());
      for (const int member : members.subspan(1)) exchange->Send(member, bytes);
    } else {
      exchange->Receive(members[0], bytes);
    }
    exchange->AwaitAll();
    if (message.id != id) {
      const Error cause(Fault::kRanksDisagree,
                        fmt::format("the ranks disagree: {} makes sub-communicator {}, but rank {} makes {}",
                                    seat_.Describe(seat_.rank), id, members[0], message.id));
      Abort(cause);
      throw Error(cause);
    }
    return ConnectRanks(Meet(Invitation::FromRootInfo(message.root_info), seat), seat);
  }

 private:
  const Seat seat_;
  const std::vector<bool> is_local_;
  const std::unique_ptr<Transport> local_;
  StagingPool staging_;
  std::unique_ptr<PeerWatch> watch_;
};

}  // namespace

std::unique_ptr<Transport> ConnectRanks(Meeting meeting, const Seat& seat) {
  std::vector<bool> is_local;
  is_local.reserve(seat.size);
  for (const Note& member : meeting.members) is_local.push_back(member.process == meeting.members[seat.rank].process);
  const int local_ranks = std::ranges::count(is_local, true);
  auto local = JoinThreadRanks(fmt::format("meeting {}", meeting.id), local_ranks, seat);
  if (local_ranks == seat.size) return local;
  return std::make_unique<ProcessTransport>(std::move(meeting), seat, std::move(is_local), std::move(local));
}

}  // namespace foothill
