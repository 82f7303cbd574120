#include "comm/thread_transport.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <vector>

#include "core/function_ref.h"

namespace foothill {
namespace {

class ThreadExchange;

// A send, or a receive, of one exchange.
struct Posting {
  enum class State : uint8_t { kPosted, kBeingRead, kDone };

  ThreadExchange* owner;
  int peer;
  TensorView view;
  TensorView* borrower = nullptr;
  Posting* match = nullptr;
  State state = State::kPosted;
  // For device memory: where the owner's queue stood at the posting, and the end of the read, until the owner's queue
  // has been told to wait for that.
  std::shared_ptr<const Marker> posted = nullptr;
  std::shared_ptr<const Marker> read = nullptr;
};

// All guarded by the one mutex, which is never held during a copy of device memory.
struct ThreadRanks {
  struct Rank {
    std::condition_variable changed;
    std::list<Posting*> sends_here;  // that no receive has matched yet
    std::list<Posting*> receives;    // likewise
    std::list<Posting*> readable;    // matched receives
    bool joined = false;
    bool left = false;
  };

  explicit ThreadRanks(int size) : ranks(size) {}

  void WakeAll() {
    for (Rank& rank : ranks) rank.changed.notify_all();
  }

  void Abort(const Error& cause) {
    if (!failure) failure = cause;
    WakeAll();
  }

  std::mutex mutex;
  std::vector<Rank> ranks;
  std::optional<Error> failure;
};

class ThreadExchange final : public Exchange {
 public:
  ThreadExchange(ThreadRanks& group, const RankInfo& rank_info, Channel channel, Queue* queue)
      : group_(group), self_(group.ranks[rank_info.rank]), rank_info_(rank_info), channel_(channel), queue_(queue) {}

  // After a failure nobody looks at the lists again, so only the reads under way matter.
  ~ThreadExchange() override {
    std::unique_lock lock(group_.mutex);
    if (sends_left_ + receives_left_ > 0)
      group_.Abort(ErrorOf(Fault::kPeerFailed, [&] { return rank_info_.Describe(rank_info_.rank) + " gave up"; }));
    EndReads(nullptr);
    self_.changed.wait(lock, [this] { return std::ranges::count(sends_, kBeingRead, &Posting::state) == 0; });
    lock.unlock();
    UnlessTheDeviceFailed([this] {
      if (FollowReads(sends_)) queue_->Finish();
    });
  }

  void Send(int peer, const TensorView& from) override {
    Posting posting{this, peer, from};
    if (channel_ == Channel::kData) posting.posted = queue_->Mark();
    const std::scoped_lock lock(group_.mutex);
    ThrowIfFailed();
    Posting& send = sends_.emplace_back(std::move(posting));
    ++sends_left_;
    if (Posting* receive = TakeMatch(group_.ranks[peer].receives, send)) {
      Pair(send, *receive);
    } else {
      group_.ranks[peer].sends_here.push_back(&send);
    }
  }

  void Receive(int peer, const TensorView& to) override { PostReceive({this, peer, to}); }
  void Borrow(int peer, TensorView& to) override { PostReceive({this, peer, to, &to}); }

  void AwaitReceives() override { Await(receives_, receives_left_); }
  void AwaitSends() override { Await(sends_, sends_left_); }

  void GiveBack() override {
    if (reading_.empty()) return;
    std::shared_ptr<const Marker> read;
    try {
      read = queue_->Mark();
    } catch (const std::exception&) {  // with no marker to wait for, the lenders need the reads to be over
      UnlessTheDeviceFailed([this] { queue_->Finish(); });
    }
    const std::scoped_lock lock(group_.mutex);
    EndReads(read);
  }

 private:
  using enum Posting::State;

  void ThrowIfFailed() const {
    if (group_.failure) throw Error(*group_.failure);
  }

  // For cleaning up. A failed device runs nothing more, and the queue's next Finish reports it.
  static void UnlessTheDeviceFailed(FunctionRef<void()> step) {
    try {
      step();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  void PostReceive(Posting posting) {
    if (channel_ == Channel::kData && posting.borrower == nullptr) posting.posted = queue_->Mark();
    const std::scoped_lock lock(group_.mutex);
    ThrowIfFailed();
    Posting& receive = receives_.emplace_back(std::move(posting));
    ++receives_left_;
    if (Posting* send = TakeMatch(self_.sends_here, receive)) {
      Pair(*send, receive);
    } else {
      self_.receives.push_back(&receive);
    }
  }

  Posting* TakeMatch(std::list<Posting*>& waiting, const Posting& mine) const {
    const auto found = std::ranges::find_if(waiting, [&](const Posting* theirs) {
      return theirs->owner->rank_info_.rank == mine.peer && theirs->peer == rank_info_.rank &&
             theirs->owner->channel_ == channel_ && theirs->view.elements() == mine.view.elements();
    });
    if (found == waiting.end()) return nullptr;
    Posting* match = *found;
    waiting.erase(found);
    return match;
  }

  // Host messages are small, so they are copied here and spare the receiver a wake-up each.
  void Pair(Posting& send, Posting& receive) const {
    send.match = &receive;
    receive.match = &send;
    if (channel_ == Channel::kData) {
      receive.owner->self_.readable.push_back(&receive);
      receive.owner->self_.changed.notify_all();
      return;
    }
    std::ranges::copy(send.view.extent(), receive.view.data);
    send.owner->Complete(send, send.owner->sends_left_);
    receive.owner->Complete(receive, receive.owner->receives_left_);
  }

  void Complete(Posting& posting, int& left) {
    posting.state = kDone;
    if (--left == 0 || group_.failure) self_.changed.notify_all();
  }

  void EndRead(Posting& send, const std::shared_ptr<const Marker>& read) {
    std::erase(reading_, &send);
    send.read = read;
    send.owner->Complete(send, send.owner->sends_left_);
  }

  void EndReads(const std::shared_ptr<const Marker>& read) {
    while (!reading_.empty()) EndRead(*reading_.back(), read);
  }

  // Once no peer is at these postings. Returns whether there was anything to wait for.
  bool FollowReads(std::list<Posting>& postings) const {
    bool any = false;
    for (Posting& posting : postings) {
      if (!posting.read) continue;
      queue_->Await(*std::exchange(posting.read, nullptr));
      any = true;
    }
    return any;
  }

  // Serves any exchange of the same queue, so that one wait cannot hold up the peers of another.
  bool ReadOne(std::unique_lock<std::mutex>& lock, const Queue* queue) {
    const auto found = std::ranges::find(self_.readable, queue, [](Posting* each) { return each->owner->queue_; });
    if (found == self_.readable.end()) return false;
    Posting& receive = **found;
    self_.readable.erase(found);
    receive.owner->Read(lock, receive);
    return true;
  }

  void Read(std::unique_lock<std::mutex>& lock, Posting& receive) {
    Posting& send = *receive.match;
    reading_.push_back(&send);  // first, because it may throw, and the sender waits for whatever is being read
    send.state = kBeingRead;
    if (receive.borrower != nullptr) {
      *receive.borrower = send.view;
      queue_->Await(*send.posted);
    } else {
      lock.unlock();
      // The copy overlaps whatever this rank has queued since it posted the receive.
      Queue& copier = queue_->SecondQueue();
      copier.Await(*send.posted);
      copier.Await(*receive.posted);
      PrepareAndRun(copier, CopyProblem{receive.view, send.view});
      receive.read = copier.Mark();
      lock.lock();
      EndRead(send, receive.read);
    }
    Complete(receive, receives_left_);
  }

  void Await(std::list<Posting>& postings, const int& left) {
    const Deadline deadline = OperationDeadline();
    std::unique_lock lock(group_.mutex);
    while (left > 0) {
      ThrowIfFailed();
      if (ReadOne(lock, queue_)) continue;
      const bool expired = deadline && Clock::now() >= *deadline;
      for (const Posting& posting : postings) {
        if (posting.state == kDone) continue;
        if (group_.ranks[posting.peer].left) group_.Abort(PeerLeft(rank_info_, posting.peer));
        if (expired) group_.Abort(PeerTimedOut(rank_info_, posting.peer));
      }
      ThrowIfFailed();
      self_.changed.wait_until(lock, deadline.value_or(Clock::time_point::max()));
    }
    lock.unlock();
    FollowReads(postings);
  }

  ThreadRanks& group_;
  ThreadRanks::Rank& self_;
  const RankInfo& rank_info_;
  const Channel channel_;
  Queue* const queue_;
  std::list<Posting> sends_;
  std::list<Posting> receives_;
  std::vector<Posting*> reading_;  // peers' sends
  int sends_left_ = 0;
  int receives_left_ = 0;
};

class ThreadTransport final : public Transport {
 public:
  ThreadTransport(std::string key, std::shared_ptr<ThreadRanks> group, RankInfo rank_info)
      : key_(std::move(key)), group_(std::move(group)), rank_info_(std::move(rank_info)) {}

  std::unique_ptr<Exchange> Open(Channel channel, Queue* queue) override {
    return std::make_unique<ThreadExchange>(*group_, rank_info_, channel, queue);
  }

  void Abort(const Error& cause) override {
    const std::scoped_lock lock(group_->mutex);
    group_->Abort(cause);
  }

  std::optional<Error> Failure() const override {
    const std::scoped_lock lock(group_->mutex);
    return group_->failure;
  }

  bool IsInOneProcess() const override { return true; }

  void Leave() override {
    const std::scoped_lock lock(group_->mutex);
    group_->ranks[rank_info_.rank].left = true;
    group_->WakeAll();
  }

  std::unique_ptr<Transport> Split(uint64_t id, std::span<const int> members, const RankInfo& rank_info) override {
    return JoinThreadRanks(fmt::format("{}/{}:{}", key_, id, fmt::join(members, ",")), rank_info.size, rank_info);
  }

 private:
  const std::string key_;
  const std::shared_ptr<ThreadRanks> group_;
  const RankInfo rank_info_;
};

}  // namespace

std::unique_ptr<Transport> JoinThreadRanks(const std::string& key, int local_ranks, const RankInfo& rank_info) {
  struct Forming {
    std::mutex mutex;
    std::multimap<std::string, std::shared_ptr<ThreadRanks>> groups;  // a quick rank may use a key again
  };
  static auto* const forming = new Forming;

  const std::scoped_lock lock(forming->mutex);
  const auto [first, last] = forming->groups.equal_range(key);
  auto found =
      std::find_if(first, last, [&](const auto& entry) { return !entry.second->ranks[rank_info.rank].joined; });
  if (found == last) found = forming->groups.emplace(key, std::make_shared<ThreadRanks>(rank_info.size));
  const std::shared_ptr<ThreadRanks> group = found->second;
  group->ranks[rank_info.rank].joined = true;
  if (std::ranges::count(group->ranks, true, &ThreadRanks::Rank::joined) == local_ranks) forming->groups.erase(found);
  return std::make_unique<ThreadTransport>(key, group, rank_info);
}

}  // namespace foothill
