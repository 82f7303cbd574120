#include "comm/link_exchange.h"

#include <algorithm>
#include <bit>

namespace foothill {
namespace {

class LinkExchange final : public Exchange {
 public:
  LinkExchange(const LinkedRank& rank, Channel channel, Queue* queue)
      : rank_(rank),
        channel_(channel),
        queue_(queue),
        on_host_(channel != Channel::kData || rank.rank_info.backend->SharesHostMemory()),
        links_(rank.watch.links()),
        local_(rank.local.Open(channel, queue)) {}

  ~LinkExchange() override {
    if (!sends_.empty() || !receives_.empty()) {
      rank_.watch.Abort(
          ErrorOf(Fault::kPeerFailed, [&] { return rank_.rank_info.Describe(rank_.rank_info.rank) + " gave up"; }));
    }
  }

  void Send(int peer, const TensorView& from) override {
    if (rank_.is_local[peer]) {
      local_->Send(peer, from);
      return;
    }
    // What goes to several peers is staged once.
    const bool again = !sends_.empty() && sends_.back().view.data == from.data &&
                       sends_.back().view.shape == from.shape && sends_.back().view.strides == from.strides;
    Message message{peer, from, again ? sends_.back().staging : StagingFor(from), nullptr};
    if (message.staging && !again) Stage(message, /*outward=*/true);
    Start(std::move(message), &Links::Send, sends_);
  }

  void Receive(int peer, const TensorView& to) override {
    if (rank_.is_local[peer]) {
      local_->Receive(peer, to);
    } else {
      Start({peer, to, StagingFor(to), nullptr}, &Links::Receive, receives_);
    }
  }

  void Borrow(int peer, TensorView& to) override {
    rank_.is_local[peer] ? local_->Borrow(peer, to) : Receive(peer, to);
  }
  void GiveBack() override { local_->GiveBack(); }

  void AwaitReceives() override {
    local_->AwaitReceives();
    const Deadline deadline = OperationDeadline();
    for (const Message& message : receives_) {
      Await(message, deadline);
      if (message.staging) Stage(message, /*outward=*/false);
    }
    receives_.clear();
  }

  void AwaitSends() override {
    local_->AwaitSends();
    const Deadline deadline = OperationDeadline();
    for (const Message& message : sends_) Await(message, deadline);
    sends_.clear();
  }

 private:
  struct Message {
    int peer;
    TensorView view;
    std::shared_ptr<Allocation> staging;
    std::unique_ptr<LinkTransfer> transfer;
  };

  static size_t BytesIn(const TensorView& view) { return view.elements() * SizeOf(view.type); }

  std::shared_ptr<Allocation> StagingFor(const TensorView& view) const {
    return on_host_ && view.contiguous() ? nullptr : rank_.staging.Take(MemoryKind::kPinnedHost, BytesIn(view));
  }

  // Between the message's view and its staging memory.
  void Stage(const Message& message, bool outward) const {
    const TensorView& view = message.view;
    std::byte* host = message.staging->data();
    const auto detour =
        on_host_ || view.contiguous() ? nullptr : rank_.staging.Take(MemoryKind::kDevice, BytesIn(view));
    std::byte* packed = on_host_ ? host : view.data;
    if (detour) packed = detour->data();
    const TensorView packed_view = TensorView::Contiguous(packed, view.type, view.shape);
    if (outward && packed != view.data) PrepareAndRun(*queue_, CopyProblem{packed_view, view});
    if (packed != host) queue_->Copy(outward ? host : packed, outward ? packed : host, BytesIn(view));
    if (!outward && packed != view.data) PrepareAndRun(*queue_, CopyProblem{view, packed_view});
    queue_->Finish();
  }

  void Start(Message message, decltype(&Links::Send) start, std::vector<Message>& messages) const {
    const size_t bytes = BytesIn(message.view);
    if (channel_ == Channel::kData && !message.staging) queue_->Finish();
    // Gloo ends the process if a message outgrows its receive. With the size in the tag, those two never meet.
    const uint64_t tag = bytes << 2 | static_cast<uint64_t>(channel_);
    Message& posted = messages.emplace_back(std::move(message));
    try {
      posted.transfer =
          (*links_.*start)(posted.peer, tag, {posted.staging ? posted.staging->data() : posted.view.data, bytes});
    } catch (const std::exception& error) {
      rank_.watch.FailLink(posted.peer, error.what());
    }
  }

  void Await(const Message& message, Deadline deadline) const {
    using std::chrono::milliseconds;
    const milliseconds timeout =
        deadline ? std::chrono::ceil<milliseconds>(*deadline - Clock::now()) : milliseconds(std::chrono::years(100));
    try {
      message.transfer->Wait(std::max(timeout, milliseconds(1)));
    } catch (const std::exception& error) {
      if (deadline && Clock::now() >= *deadline) {
        rank_.watch.Abort(rank_.watch.Failure().value_or(PeerTimedOut(rank_.rank_info, message.peer)));
      }
      rank_.watch.FailLink(message.peer, error.what());
    }
  }

  const LinkedRank rank_;
  const Channel channel_;
  Queue* const queue_;
  const bool on_host_;
  const std::shared_ptr<Links> links_;
  const std::unique_ptr<Exchange> local_;
  std::vector<Message> sends_;
  std::vector<Message> receives_;
};

}  // namespace

std::shared_ptr<Allocation> StagingPool::Take(MemoryKind kind, size_t bytes) {
  const size_t size = std::bit_ceil(bytes);
  std::unique_ptr<Allocation> block;
  {
    const std::scoped_lock lock(mutex_);
    if (auto node = idle_.extract({kind, size})) {
      block = std::move(node.mapped());
      idle_bytes_ -= size;
    }
  }
  if (!block) block = std::make_unique<Allocation>(backend_, kind, device_, size);
  return {block.release(), [this](Allocation* used) { Keep(std::unique_ptr<Allocation>(used)); }};
}

void StagingPool::Keep(std::unique_ptr<Allocation> block) {
  constexpr size_t kMostIdleBytes = size_t{256} << 20;
  const std::scoped_lock lock(mutex_);
  if (idle_bytes_ + block->bytes() > kMostIdleBytes) return;
  idle_bytes_ += block->bytes();
  const std::pair key(block->kind(), block->bytes());
  idle_.emplace(key, std::move(block));
}

std::unique_ptr<Exchange> OpenLinkExchange(const LinkedRank& rank, Channel channel, Queue* queue) {
  return std::make_unique<LinkExchange>(rank, channel, queue);
}

}  // namespace foothill
