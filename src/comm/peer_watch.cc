#include "comm/peer_watch.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <deque>

#include "comm/fork_guard.h"
#include "comm/rendezvous.h"
#include "core/settings.h"

namespace foothill {

PeerWatch::PeerWatch(RankInfo rank_info, std::vector<ControlStream> streams, std::shared_ptr<Links> links,
                     Transport& local)
    : rank_info_(std::move(rank_info)),
      local_(local),
      streams_(std::move(streams)),
      connect_deadline_(ConnectDeadline()),
      stop_(eventfd(0, EFD_CLOEXEC)),
      links_(std::move(links)),
      peers_(rank_info_.size) {
  if (!stop_) Fail(Fault::kNetwork, "too many open files: raise ulimit -n");
  peers_[rank_info_.rank].ready = true;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    try {
      Watch(stop);
    } catch (const std::exception&) {
      Abort(CurrentError());
    }
  });
}

PeerWatch::~PeerWatch() {
  thread_.request_stop();
  eventfd_write(stop_.descriptor(), 1);
}

void PeerWatch::ConnectLinks(const std::vector<int>& peers) {
  const std::shared_ptr<Links> data = links();
  const auto attempt = [&](int peer, FunctionRef<void()> step) {
    try {
      step();
    } catch (const std::exception& error) {
      FailLink(peer, error.what());
    }
  };
  for (const int peer : peers) {
    attempt(peer, [&] {
      const ControlMessage message{.kind = ControlMessage::Kind::kLink, .text = data->Listen(peer)};
      const std::scoped_lock lock(mutex_);
      streams_[peer].Send(message);
    });
  }
  for (const int peer : peers) {
    std::string address;
    AwaitSetUp([&] { return !(address = peers_[peer].link_address).empty(); });
    attempt(peer, [&] { data->Connect(peer, address); });
  }
  ForkGuard().CloseInChildren([&](int descriptor) { return data->Owns(descriptor); });
  // A rank that went ahead, finished and left would break a link that its peer is still making.
  std::unique_lock lock(mutex_);
  SendToAll({.kind = ControlMessage::Kind::kReady});
  lock.unlock();
  AwaitSetUp([this] { return std::ranges::all_of(peers_, &Peer::ready); });
}

void PeerWatch::AwaitSetUp(FunctionRef<bool()> done) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || done(); });
  // The failure of a quick rank's first operation may overtake another peer's word that it is ready.
  const auto all_ready = [this] { return std::ranges::all_of(peers_, &Peer::ready); };
  if (failure_ && !changed_.wait_for(lock, std::chrono::milliseconds(500), all_ready)) throw Error(*failure_);
}

std::shared_ptr<Links> PeerWatch::links() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) throw Error(*failure_);
  if (!links_) Fail(Fault::kInvalidHandle, "the communicator was destroyed");
  return links_;
}

void PeerWatch::Abort(const Error& cause) {
  std::unique_lock lock(mutex_);
  if (failure_) return;
  failure_ = cause;
  SendToAll(ControlMessage::Failure(cause));
  changed_.notify_all();
  const std::shared_ptr<Links> data = links_;
  lock.unlock();
  local_.Abort(cause);
  for (int peer = 0; data && peer < rank_info_.size; ++peer) data->Close(peer);
}

std::optional<Error> PeerWatch::Failure() const {
  const std::scoped_lock lock(mutex_);
  const auto lost = std::ranges::find_if(peers_, &Peer::lost);
  return failure_ || lost == peers_.end() ? failure_ : lost->gone;
}

// Peers learn of it from the end of each link, which comes after all that was sent on it.
void PeerWatch::Leave() {
  std::unique_lock lock(mutex_);
  SendToAll({.kind = ControlMessage::Kind::kGoodbye});
  const std::shared_ptr<Links> data = std::exchange(links_, nullptr);
  lock.unlock();
  if (data) ShutDownSockets([&](int descriptor) { return data->Owns(descriptor); });
}

void PeerWatch::FailLink(int peer, std::string_view symptom) {
  // The cause travels on another connection, and may come second.
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(1), [&] { return failure_ || peers_[peer].gone; });
  const Error cause = peers_[peer].gone.value_or(
      Error(Fault::kNetwork,
            fmt::format("the link from rank {} to {} broke: {}", rank_info_.rank, rank_info_.Describe(peer), symptom)));
  lock.unlock();
  Abort(cause);
  throw Error(Failure().value_or(cause));
}

void PeerWatch::Watch(const std::stop_token& stop) {
  // A process may also end in good order with no goodbye, while its last message is still on its way.
  constexpr std::chrono::seconds kLastWords{2};
  std::deque<std::pair<Clock::time_point, int>> links_to_close;
  while (!stop.stop_requested()) {
    std::vector<int> descriptors = {stop_.descriptor()};
    for (int rank = 0; rank < rank_info_.size; ++rank) {
      ControlStream& stream = streams_[rank];
      if (stream.ended()) continue;
      while (const auto message = stream.TryRead()) Hear(rank, *message);
      if (stream.ended() && Lose(rank)) links_to_close.emplace_back(Clock::now() + kLastWords, rank);
      descriptors.push_back(stream.descriptor());
    }

    std::unique_lock lock(mutex_);
    const int unready = std::ranges::find(peers_, false, &Peer::ready) - peers_.begin();
    const bool connecting = unready < rank_info_.size && !failure_;
    const std::shared_ptr<Links> data = links_to_close.empty() ? nullptr : links_;
    lock.unlock();
    if (connecting && Clock::now() >= connect_deadline_) {
      Abort({Fault::kPeerTimeout, fmt::format("after {} s (HCCL_CONNECT_TIMEOUT), {} has not made its links",
                                              GetSettings().connect_seconds, rank_info_.Describe(unready))});
    }
    for (; !links_to_close.empty() && Clock::now() >= links_to_close.front().first; links_to_close.pop_front()) {
      if (data) data->Close(links_to_close.front().second);
    }
    auto deadline = connecting ? connect_deadline_ : Clock::time_point::max();
    if (!links_to_close.empty()) deadline = std::min(deadline, links_to_close.front().first);
    AwaitInput(descriptors, deadline);
  }
}

void PeerWatch::Hear(int rank, const ControlMessage& message) {
  if (message.kind == ControlMessage::Kind::kFailure) Abort(message.ToError());
  const std::scoped_lock lock(mutex_);
  Peer& peer = peers_[rank];
  if (message.kind == ControlMessage::Kind::kLink) peer.link_address = message.text;
  if (message.kind == ControlMessage::Kind::kReady) peer.ready = true;
  if (message.kind == ControlMessage::Kind::kGoodbye) peer.gone = PeerLeft(rank_info_, rank);
  changed_.notify_all();
}

// Returns false if the peer had said goodbye.
bool PeerWatch::Lose(int rank) {
  const Error cause(Fault::kPeerFailed, rank_info_.Describe(rank) + " was lost: its process has ended or was killed");
  std::unique_lock lock(mutex_);
  Peer& peer = peers_[rank];
  if (peer.gone) return false;
  peer.gone = cause;
  peer.lost = true;
  changed_.notify_all();
  const bool ready = peer.ready;
  lock.unlock();
  if (!ready) Abort(cause);
  return true;
}

void PeerWatch::SendToAll(const ControlMessage& message) const {
  for (const ControlStream& stream : streams_) stream.Send(message);
}

}  // namespace foothill
