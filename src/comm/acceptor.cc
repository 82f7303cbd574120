#include "comm/acceptor.h"

#include "comm/transport.h"

namespace foothill {

std::optional<Acceptor::Connection> Acceptor::Accept(Clock::time_point deadline, std::vector<int> others) {
  if (auto connection = TryAccept()) return connection;
  others.push_back(listener_.descriptor());
  for (const ControlStream& caller : callers_) others.push_back(caller.descriptor());
  AwaitInput(others, deadline);
  return TryAccept();
}

std::optional<Acceptor::Connection> Acceptor::TryAccept() {
  // A rank speaks as soon as it has connected, so the oldest of many silent callers is no rank.
  constexpr size_t kMostCallers = 256;
  if (Socket caller = listener_.Accept()) {
    if (callers_.size() == kMostCallers) callers_.pop_front();
    callers_.emplace_back(std::move(caller));
  }
  for (auto caller = callers_.begin(); caller != callers_.end();) {
    std::optional<ControlMessage> message = caller->TryRead();
    if (!message && !caller->ended()) {
      ++caller;
      continue;
    }
    ControlStream stream = std::move(*caller);
    caller = callers_.erase(caller);
    if (!message) continue;
    // With no branch on either word, so that the time taken tells nothing.
    const uint64_t difference = (message->secret[0] ^ secret_[0]) | (message->secret[1] ^ secret_[1]);
    if (difference == 0 && message->kind == kind_) return Connection{std::move(stream), std::move(*message)};
    stream.Send(ControlMessage::Failure(
        {Fault::kRanksDisagree, "the rendezvous turned this rank away: it serves another root info or rank table"}));
  }
  return std::nullopt;
}

}  // namespace foothill
