#include "comm/gpu_exchange.h"

#include <deque>
#include <set>
#include <utility>

#include "comm/rendezvous.h"
#include "core/settings.h"

namespace foothill {
namespace {

// Messages on the setup channel match by size, and this one's differs from the invitation of a split.
struct GroupIdMessage {
  GpuLinks::GroupId id{};
  uint64_t unused = 0;

  TensorView bytes() const { return TensorView::Bytes(this, sizeof *this); }
};

}  // namespace

std::string LinkedGpuOf(const RankInfo& rank_info) {
  GpuLinks* const links = GetSettings().nccl && rank_info.size > 1 ? rank_info.backend->Links() : nullptr;
  return links != nullptr ? links->NameOfGpu(rank_info.device) : "";
}

bool HaveGpusOfTheirOwn(std::span<const ControlMessage> members) {
  std::set<std::string_view> gpus;
  std::set<uint64_t> processes;
  return std::ranges::all_of(members, [&](const ControlMessage& member) {
    return !member.text.empty() && gpus.insert(member.text).second && processes.insert(member.process).second;
  });
}

class GpuRank::GpuExchange final : public Exchange {
 public:
  GpuExchange(GpuRank& owner, Queue& queue, Scope scope)
      : owner_(owner), queue_(queue), scope_(scope), local_(owner.rank_.local.Open(Channel::kData, &queue)) {}

  void Send(int peer, const TensorView& from) override {
    IsSelf(peer) ? local_->Send(peer, from) : Post(peer, /*sends=*/true, from);
  }
  void Receive(int peer, const TensorView& to) override {
    IsSelf(peer) ? local_->Receive(peer, to) : Post(peer, /*sends=*/false, to);
  }
  void Borrow(int peer, TensorView& to) override { IsSelf(peer) ? local_->Borrow(peer, to) : Receive(peer, to); }
  void GiveBack() override { local_->GiveBack(); }

  void AwaitReceives() override {
    Transfer();
    local_->AwaitReceives();
  }

  void AwaitSends() override {
    Transfer();
    local_->AwaitSends();
  }

 private:
  // A strided view travels through a dense copy on the same GPU.
  struct Detour {
    TensorView view;
    TensorView dense;
    bool sends;
    std::shared_ptr<Allocation> memory;
  };

  bool IsSelf(int peer) const { return peer == owner_.rank_.rank_info.rank; }

  void Post(int peer, bool sends, const TensorView& view) {
    const size_t bytes = view.elements() * SizeOf(view.type);
    std::byte* data = view.data;
    if (!view.contiguous()) {
      std::shared_ptr<Allocation> memory = owner_.rank_.staging.Take(MemoryKind::kDevice, bytes);
      data = memory->data();
      detours_.push_back({view, TensorView::Contiguous(data, view.type, view.shape), sends, std::move(memory)});
      if (sends) PrepareAndRun(queue_, CopyProblem{detours_.back().dense, view});
    }
    const bool in_pair = scope_ == Scope::kPeers;
    messages_.push_back({in_pair ? nullptr : owner_.everyone_.get(), peer, sends, {data, bytes}});
  }

  void Transfer() {
    if (messages_.empty()) return;
    std::vector<GpuLinks::Message> messages = std::exchange(messages_, {});
    const Deadline deadline = OperationDeadline();
    const int first_peer = messages[0].peer;
    if (scope_ == Scope::kPeers) {
      owner_.JoinPairs(messages, deadline);
      for (auto& [group, peer, sends, bytes] : messages) {
        group = owner_.PairOf(peer, sends).get();
        peer = sends ? 1 : 0;
      }
    }
    owner_.links_.Transfer(messages, queue_, [&] { owner_.CheckAlive(deadline, first_peer); });
    if (detours_.empty()) return;
    for (const Detour& detour : detours_) {
      if (!detour.sends) PrepareAndRun(queue_, CopyProblem{detour.view, detour.dense});
    }
    queue_.Finish();  // another queue may take the dense copies next
    detours_.clear();
  }

  GpuRank& owner_;
  Queue& queue_;
  const Scope scope_;
  const std::unique_ptr<Exchange> local_;
  std::vector<GpuLinks::Message> messages_;
  std::vector<Detour> detours_;
};

GpuRank::GpuRank(const LinkedRank& rank)
    : rank_(rank), links_(*rank.rank_info.backend->Links()), pairs_(rank.rank_info.size) {
  const RankInfo& self = rank.rank_info;
  try {
    GroupIdMessage message;
    const std::unique_ptr<Exchange> setup = OpenLinkExchange(rank, Channel::kSetup, nullptr);
    if (self.rank == 0) {
      message.id = links_.NewGroupId();
      for (int peer = 1; peer < self.size; ++peer) setup->Send(peer, message.bytes());
    } else {
      setup->Receive(0, message.bytes());
    }
    setup->AwaitAll();
    const GpuLinks::Seat seat{message.id, self.rank, self.size};
    const auto check = [&, deadline = ConnectDeadline()] { CheckAlive(deadline, (self.rank + 1) % self.size); };
    everyone_ = std::move(links_.Join({&seat, 1}, self.device, check)[0]);
  } catch (const Error& error) {
    rank.watch.Abort(error);
    throw;
  }
}

std::unique_ptr<Exchange> GpuRank::Open(Queue& queue, Scope scope) {
  return std::make_unique<GpuExchange>(*this, queue, scope);
}

void GpuRank::CheckAlive(Deadline deadline, int peer) const {
  if (deadline && Clock::now() >= *deadline) rank_.watch.Abort(PeerTimedOut(rank_.rank_info, peer));
  if (const std::optional<Error> failure = rank_.watch.Failure()) throw Error(*failure);
}

// In a pair the sender is rank 0, and makes the id.
void GpuRank::JoinPairs(std::span<const GpuLinks::Message> messages, Deadline deadline) {
  std::set<std::pair<int, bool>> missing;
  for (const GpuLinks::Message& message : messages) {
    if (!PairOf(message.peer, message.sends)) missing.emplace(message.peer, message.sends);
  }
  if (missing.empty()) return;
  std::deque<GroupIdMessage> ids;
  const std::unique_ptr<Exchange> setup = OpenLinkExchange(rank_, Channel::kSetup, nullptr);
  for (const auto& [peer, sends] : missing) {
    const TensorView bytes =
        ids.emplace_back(GroupIdMessage{sends ? links_.NewGroupId() : GpuLinks::GroupId{}}).bytes();
    sends ? setup->Send(peer, bytes) : setup->Receive(peer, bytes);
  }
  setup->AwaitAll();
  std::vector<GpuLinks::Seat> seats;
  seats.reserve(missing.size());
  for (const auto& [peer, sends] : missing) seats.push_back({ids[seats.size()].id, sends ? 0 : 1, 2});
  auto groups = links_.Join(seats, rank_.rank_info.device, [&] { CheckAlive(deadline, missing.begin()->first); });
  for (auto group = groups.begin(); const auto& [peer, sends] : missing) PairOf(peer, sends) = std::move(*group++);
}

}  // namespace foothill
