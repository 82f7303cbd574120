#pragma once

#include <array>
#include <deque>
#include <initializer_list>
#include <memory>
#include <stop_token>
#include <string_view>
#include <vector>

#include "comm/communicator.h"
#include "core/function_ref.h"

namespace foothill {

// One operation's use of a communicator. Operations that share peers run in the order in which their turns were
// taken, whatever their streams, so every rank sees the same sequence.
class Turn {
 public:
  // For a collective, and for messages to and from some peers.
  explicit Turn(std::shared_ptr<Communicator> communicator);
  Turn(std::shared_ptr<Communicator> communicator, std::vector<int> to, std::vector<int> from);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  // The peers count on every turn, so one that never ran fails the communicator.
  ~Turn();

  // Runs `body` as the work of these turns. If it throws, or `stop` is set, all their communicators fail.
  static void Run(std::initializer_list<Turn*> turns, Queue& queue, const std::stop_token& stop,
                  FunctionRef<void()> body);

  int rank() const { return communicator_->rank_info_.rank; }
  int size() const { return communicator_->rank_info_.size; }
  bool IsInOneProcess() const { return communicator_->transport_->IsInOneProcess(); }

  // Each rank starts at its own neighbour, so that they do not all turn to the same peer at once.
  void ForEachPeer(FunctionRef<void(int)> body) const {
    for (int step = 1; step < size(); ++step) body((rank() + step) % size());
  }

  // The rest is for `body`.
  Queue& queue() const { return *queue_; }

  // Waits for the earlier turns, and comes before any message.
  void Begin();

  // Lasts as long as the turn.
  Exchange& Open(Channel channel = Channel::kData);

  // Device memory for a collective, until its next call.
  std::byte* Scratch(size_t bytes);

  // Sends a description of this rank's call, and expects the peer's next one on that channel to be the same.
  void Tell(int peer, Channel channel, std::string_view call);
  void Expect(int peer, Channel channel, std::string_view call);
  // Both, with every peer.
  void Announce(std::string_view call);
  // Waits for those descriptions, and throws Fault::kRanksDisagree unless they are as expected.
  void AwaitAgreement();

  // Whether every rank gives true. Once in a turn.
  bool AllReduceAnd(bool answer);

 private:
  using Header = std::array<char, 256>;

  struct Expectation {
    int peer;
    Header expected;
    Header received{};
  };

  Turn(std::shared_ptr<Communicator> communicator, Communicator::Lanes lanes);
  static Header HeaderOf(std::string_view call);
  Exchange& Headers(Channel channel);
  bool IsFirst() const;
  void Abort(const Error& error) const;
  void End();

  const std::shared_ptr<Communicator> communicator_;
  const Scope scope_;
  std::optional<std::list<Communicator::Lanes>::iterator> place_;
  Queue* queue_ = nullptr;
  std::stop_token stop_;
  std::deque<Header> told_;
  std::deque<Expectation> expectations_;
  std::vector<uint8_t> answers_;
  std::array<Exchange*, 2> headers_{};  // of kHeader and kReply
  std::vector<std::unique_ptr<Exchange>> exchanges_;
};

}  // namespace foothill
