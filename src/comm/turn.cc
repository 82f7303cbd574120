#include "comm/turn.h"

#include <algorithm>
#include <utility>

#include "comm/traced_exchange.h"
#include "core/settings.h"
#include "core/trace.h"

namespace foothill {

Turn::Turn(std::shared_ptr<Communicator> communicator) : Turn(std::move(communicator), Communicator::Lanes()) {}

Turn::Turn(std::shared_ptr<Communicator> communicator, std::vector<int> to, std::vector<int> from)
    : Turn(std::move(communicator), {false, std::move(to), std::move(from)}) {}

Turn::Turn(std::shared_ptr<Communicator> communicator, Communicator::Lanes lanes)
    : communicator_(std::move(communicator)), scope_(lanes.all ? Scope::kCollective : Scope::kPeers) {
  const std::scoped_lock lock(communicator_->mutex_);
  if (communicator_->closed_) {
    Fail(Fault::kInvalidHandle, "the communicator {} was destroyed", Quoted(communicator_->rank_info_.name));
  }
  place_ = communicator_->turns_.insert(communicator_->turns_.end(), std::move(lanes));
}

Turn::~Turn() {
  if (place_) Abort(ErrorOf(Fault::kCancelled, [] { return "its queued work was cancelled"; }));
  End();
}

void Turn::Run(std::initializer_list<Turn*> turns, Queue& queue, const std::stop_token& stop,
               FunctionRef<void()> body) {
  const auto abort = [&](const Error& error) {
    for (const Turn* turn : turns) turn->Abort(error);
  };
  const std::stop_callback on_stop(stop, [&] {
    abort(ErrorOf(Fault::kCancelled, [] { return "it was interrupted, or its stream or its process was ended"; }));
  });
  for (Turn* turn : turns) {
    turn->queue_ = &queue;
    turn->stop_ = stop;
  }
  std::optional<Error> failure;
  const auto attempt = [&](FunctionRef<void()> step) {
    try {
      step();
    } catch (const std::exception&) {
      if (!failure) abort(failure.emplace(CurrentError()));
    }
  };
  attempt(body);
  attempt([&] { queue.Finish(); });  // the queue may still be reading borrowed or staging memory
  for (Turn* turn : turns) turn->End();
  if (failure) throw Error(*failure);
}

bool Turn::IsFirst() const {
  const auto meet = [](const std::vector<int>& some, const std::vector<int>& others) {
    return std::ranges::find_first_of(some, others) != some.end();
  };
  const auto mine = place_.value();
  return std::none_of(communicator_->turns_.begin(), mine, [&](const Communicator::Lanes& earlier) {
    return earlier.all || mine->all || meet(earlier.to, mine->to) || meet(earlier.from, mine->from);
  });
}

void Turn::Begin() {
  std::unique_lock lock(communicator_->mutex_);
  const bool ready =
      communicator_->turn_ended_.wait_until(lock, stop_, OperationDeadline().value_or(Clock::time_point::max()),
                                            [this] { return IsFirst() || communicator_->closed_; });
  const bool closed = communicator_->closed_;
  lock.unlock();
  if (stop_.stop_requested()) Fail(Fault::kCancelled, "its stream or its process was ended");
  if (closed) {
    Fail(Fault::kPeerFailed, "{} destroyed its communicator with work queued",
         communicator_->rank_info_.Describe(rank()));
  }
  if (!ready) {
    Fail(Fault::kPeerTimeout, "{} waited {} s (HCCL_EXEC_TIMEOUT) for its own earlier call on another stream",
         communicator_->rank_info_.Describe(rank()), GetSettings().exec_seconds);
  }
}

Exchange& Turn::Open(Channel channel) {
  Transport& transport = *communicator_->transport_;
  auto exchange = channel == Channel::kData ? transport.OpenData(*queue_, scope_) : transport.Open(channel, queue_);
  if (Tracing()) exchange = TraceExchange(std::move(exchange), communicator_->rank_info_, channel);
  return *exchanges_.emplace_back(std::move(exchange));
}

std::byte* Turn::Scratch(size_t bytes) {
  std::optional<Allocation>& scratch = communicator_->scratch_;
  const RankInfo& rank_info = communicator_->rank_info_;
  if (!scratch || scratch->bytes() < bytes)
    scratch.emplace(*rank_info.backend, MemoryKind::kDevice, rank_info.device, bytes);
  return scratch->data();
}

Turn::Header Turn::HeaderOf(std::string_view call) {
  Header header{};
  call.copy(header.data(), header.size());
  return header;
}

Exchange& Turn::Headers(Channel channel) {
  Exchange*& exchange = headers_[channel == Channel::kReply ? 1 : 0];
  if (exchange == nullptr) exchange = &Open(channel);
  return *exchange;
}

void Turn::Tell(int peer, Channel channel, std::string_view call) {
  Headers(channel).Send(peer, TensorView::Bytes(&told_.emplace_back(HeaderOf(call)), sizeof(Header)));
}

void Turn::Expect(int peer, Channel channel, std::string_view call) {
  const Expectation& expectation = expectations_.emplace_back(Expectation{peer, HeaderOf(call)});
  Headers(channel).Receive(peer, TensorView::Bytes(&expectation.received, sizeof(Header)));
}

void Turn::Announce(std::string_view call) {
  ForEachPeer([&](int peer) {
    Expect(peer, Channel::kHeader, call);
    Tell(peer, Channel::kHeader, call);
  });
}

void Turn::AwaitAgreement() {
  for (Exchange* exchange : headers_) {
    if (exchange != nullptr) exchange->AwaitReceives();
  }
  const auto text = [](const Header& header) { return Quoted({header.begin(), std::ranges::find(header, '\0')}); };
  for (const Expectation& each : expectations_) {
    if (each.received == each.expected) continue;
    Fail(Fault::kRanksDisagree, "the ranks disagree: {} has {}, but rank {} has {}",
         communicator_->rank_info_.Describe(rank()), text(each.expected), each.peer, text(each.received));
  }
  for (Exchange* exchange : std::exchange(headers_, {})) {
    if (exchange != nullptr) exchange->AwaitSends();
  }
}

bool Turn::AllReduceAnd(bool answer) {
  answers_.assign(size(), answer ? 1 : 0);
  Exchange& exchange = Open(Channel::kHeader);
  ForEachPeer([&](int peer) {
    exchange.Receive(peer, TensorView::Bytes(&answers_[peer], 1));
    exchange.Send(peer, TensorView::Bytes(&answers_[rank()], 1));
  });
  exchange.AwaitAll();
  return std::ranges::count(answers_, 1) == size();
}

void Turn::Abort(const Error& error) const {
  const Fault fault = error.fault();
  const bool names_its_rank = fault == Fault::kRanksDisagree || fault == Fault::kPeerTimeout ||
                              fault == Fault::kPeerFailed || fault == Fault::kNetwork;
  const auto rank_failed = [&] {
    return fmt::format("{} failed: {}", communicator_->rank_info_.Describe(rank()), error.what());
  };
  communicator_->transport_->Abort(names_its_rank ? error : ErrorOf(Fault::kPeerFailed, rank_failed));
}

void Turn::End() {
  // Every borrower lets go before any lender waits, or two ranks could wait for each other.
  for (const auto& exchange : exchanges_) exchange->GiveBack();
  exchanges_.clear();
  if (!place_) return;
  const std::scoped_lock lock(communicator_->mutex_);
  communicator_->turns_.erase(*place_);
  place_.reset();
  communicator_->turn_ended_.notify_all();
}

}  // namespace foothill
