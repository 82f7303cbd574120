#include "comm/lobby.h"

#include "comm/transport.h"

namespace foothill {

std::optional<Lobby::Guest> Lobby::Admit(Clock::time_point deadline, std::vector<int> others) {
  if (auto guest = TryAdmit()) return guest;
  others.push_back(listener_.descriptor());
  for (const NoteStream& caller : callers_) others.push_back(caller.descriptor());
  AwaitInput(others, deadline);
  return TryAdmit();
}

std::optional<Lobby::Guest> Lobby::TryAdmit() {
  // A rank speaks as soon as it has connected, so the oldest of many silent callers is no rank.
  constexpr size_t kMostCallers = 256;
  if (Socket caller = listener_.Accept()) {
    if (callers_.size() == kMostCallers) callers_.pop_front();
    callers_.emplace_back(std::move(caller));
  }
  for (auto caller = callers_.begin(); caller != callers_.end();) {
    std::optional<Note> note = caller->TryRead();
    if (!note && !caller->ended()) {
      ++caller;
      continue;
    }
    NoteStream stream = std::move(*caller);
    caller = callers_.erase(caller);
    if (!note) continue;
    // With no branch on either word, so that the time taken tells nothing.
    const uint64_t difference = (note->secret[0] ^ secret_[0]) | (note->secret[1] ^ secret_[1]);
    if (difference == 0 && note->kind == kind_) return Guest{std::move(stream), std::move(*note)};
    stream.Send(Note::Failure(
        {Fault::kRanksDisagree, "the rendezvous turned this rank away: it serves another root info or rank table"}));
  }
  return std::nullopt;
}

}  // namespace foothill
