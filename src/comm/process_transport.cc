#include "comm/process_transport.h"

#include <dlfcn.h>

#include <algorithm>

#include "comm/acceptor.h"
#include "comm/gpu_exchange.h"
#include "comm/link_exchange.h"
#include "comm/thread_transport.h"
#include "core/module.h"
#include "core/settings.h"

namespace foothill {
namespace {

std::shared_ptr<Links> CreateLinks(const std::string& ip, const RankInfo& rank_info) {
  // libtorch exports another Gloo under the same names, so the module must prefer its own. Sanitizers forbid that.
  const int binding = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") == nullptr ? RTLD_DEEPBIND : 0;
  static auto* const create = reinterpret_cast<decltype(&FoothillGlooLinks)>(
      LoadModule({"libfoothill_gloo.so", "FoothillGlooLinks", "Gloo", "libgloo-dev", Fault::kUnsupported, binding}));
  try {
    return std::shared_ptr<Links>(create(ip.c_str(), rank_info.rank, rank_info.size));
  } catch (const std::exception& error) {
    Fail(Fault::kNetwork, "Gloo cannot use the address {}: {}", ip, error.what());
  }
}

// Each rank calls those below it.
std::vector<ControlStream> GreetPeers(Meeting& meeting, const RankInfo& rank_info) {
  const auto deadline = ConnectDeadline();
  const Secret& secret = meeting.members[0].secret;
  std::vector<ControlStream> streams(rank_info.size);
  for (int peer = 0; peer < rank_info.rank; ++peer) {
    try {
      streams[peer] = ControlStream(Socket::Connect(meeting.members[peer].endpoint, deadline));
    } catch (const Error& error) {
      Fail(Fault::kNetwork, "rank {} cannot reach rank {}: {}", rank_info.rank, peer, error.what());
    }
    streams[peer].Send({ControlMessage::Kind::kGreeting, secret, rank_info.rank, rank_info.size});
  }
  Acceptor acceptor(std::move(meeting.listener), ControlMessage::Kind::kGreeting, secret);
  for (int peer = rank_info.rank + 1; peer < rank_info.size; ++peer) {
    while (streams[peer].ended()) {
      if (Clock::now() >= deadline) {
        Fail(Fault::kPeerTimeout, "after {} s (HCCL_CONNECT_TIMEOUT), rank {} has not reached rank {} at {}",
             GetSettings().connect_seconds, peer, rank_info.rank, meeting.members[rank_info.rank].endpoint.ToString());
      }
      auto connection = acceptor.Accept(deadline);
      if (connection && connection->message.rank > rank_info.rank && connection->message.rank < rank_info.size) {
        streams[connection->message.rank] = std::move(connection->stream);
      }
    }
  }
  return streams;
}

class ProcessTransport final : public Transport {
 public:
  ProcessTransport(Meeting meeting, const RankInfo& rank_info, std::vector<bool> is_local,
                   std::unique_ptr<Transport> local)
      : rank_info_(rank_info), is_local_(std::move(is_local)), local_(std::move(local)), staging_(rank_info) {
    const std::string ip = meeting.members[rank_info.rank].endpoint.ip;
    std::vector<ControlStream> streams = GreetPeers(meeting, rank_info);
    watch_ = std::make_unique<PeerWatch>(rank_info, std::move(streams), CreateLinks(ip, rank_info), *local_);
    std::vector<int> remote;
    for (int rank = 0; rank < rank_info.size; ++rank) {
      if (!is_local_[rank]) remote.push_back(rank);
    }
    watch_->ConnectLinks(remote);
    if (HaveGpusOfTheirOwn(meeting.members)) gpu_.emplace(Linked());
  }

  std::unique_ptr<Exchange> Open(Channel channel, Queue* queue) override {
    return OpenLinkExchange(Linked(), channel, queue);
  }

  std::unique_ptr<Exchange> OpenData(Queue& queue, Scope scope) override {
    return gpu_ ? gpu_->Open(queue, scope) : Open(Channel::kData, &queue);
  }

  void Abort(const Error& cause) override { watch_->Abort(cause); }
  std::optional<Error> Failure() const override { return watch_->Failure(); }

  bool IsInOneProcess() const override { return false; }

  void Leave() override {
    local_->Leave();
    watch_->Leave();
  }

  // The first member opens a rendezvous, and invites the others over this communicator.
  std::unique_ptr<Transport> Split(uint64_t id, std::span<const int> members, const RankInfo& rank_info) override {
    if (std::ranges::all_of(members, [this](int rank) { return is_local_[rank]; })) {
      return local_->Split(id, members, rank_info);
    }
    struct {
      uint64_t id;
      std::array<std::byte, 120> root_info;
    } message{id, {}};
    const TensorView bytes = TensorView::Bytes(&message, sizeof message);
    const std::unique_ptr<Exchange> exchange = Open(Channel::kSetup, nullptr);
    if (rank_info.rank == 0) {
      std::ranges::copy(EncodeMessage(OpenRendezvous().ToMessage()), message.root_info.begin());
      for (const int member : members.subspan(1)) exchange->Send(member, bytes);
    } else {
      exchange->Receive(members[0], bytes);
    }
    exchange->AwaitAll();
    if (message.id != id) {
      const Error cause(Fault::kRanksDisagree,
                        fmt::format("the ranks disagree: {} makes sub-communicator {}, but rank {} makes {}",
                                    rank_info_.Describe(rank_info_.rank), id, members[0], message.id));
      Abort(cause);
      throw Error(cause);
    }
    return ConnectRanks(Meet(Invitation::FromRootInfo(message.root_info), rank_info), rank_info);
  }

 private:
  LinkedRank Linked() { return {rank_info_, is_local_, *local_, *watch_, staging_}; }

  const RankInfo rank_info_;
  const std::vector<bool> is_local_;
  const std::unique_ptr<Transport> local_;
  StagingPool staging_;
  std::unique_ptr<PeerWatch> watch_;
  std::optional<GpuRank> gpu_;
};

}  // namespace

std::unique_ptr<Transport> ConnectRanks(Meeting meeting, const RankInfo& rank_info) {
  std::vector<bool> is_local;
  is_local.reserve(rank_info.size);
  for (const ControlMessage& member : meeting.members)
    is_local.push_back(member.process == meeting.members[rank_info.rank].process);
  const int local_ranks = std::ranges::count(is_local, true);
  auto local = JoinThreadRanks(fmt::format("meeting {}", meeting.id), local_ranks, rank_info);
  if (local_ranks == rank_info.size) return local;
  return std::make_unique<ProcessTransport>(std::move(meeting), rank_info, std::move(is_local), std::move(local));
}

}  // namespace foothill
