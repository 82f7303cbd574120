// Messages between the ranks of one communicator. Collectives are written against this alone.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backend/backend.h"
#include "core/error.h"
#include "core/tensor_view.h"
#include "runtime/stream.h"

namespace foothill {

inline constexpr int kMostRanks = 1024;

// One rank's place in a communicator.
struct RankInfo {
  Backend* backend = nullptr;
  int device = 0;
  int rank = 0;
  int size = 1;
  std::string name;  // of the communicator

  // For messages: rank 3 of "name".
  std::string Describe(int some_rank) const;
};

// A receive takes the oldest send from its peer on its channel that has the same number of bytes. kData carries
// device memory; the others carry contiguous host memory.
enum class Channel : uint8_t { kData, kHeader, kReply, kSetup };

// Whether every rank takes part in an operation, or only the peers that it names.
enum class Scope : uint8_t { kCollective, kPeers };

// Messages that are posted together, from one thread. Posting never waits for a peer. Both sides of a message give the
// same shape and type, and it is not empty.
//
// Waits throw the communicator's failure, which a time-out or a lost peer sets. Once an Exchange is destroyed, no peer
// touches its memory; the communicator must have failed if any of its messages is then unfinished.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual void Send(int peer, const TensorView& from) = 0;
  virtual void Receive(int peer, const TensorView& to) = 0;
  // A receive for data that is only read. AwaitReceives may point `to` at the peer's own memory, until GiveBack.
  virtual void Borrow(int peer, TensorView& to) = 0;

  // On a GPU these three order the queue's work, and the host may run ahead of it.
  virtual void AwaitReceives() = 0;
  // The queue must have been given all the work that reads what was borrowed.
  virtual void GiveBack() = 0;
  // After this, the queue's work may change the memory that was sent.
  virtual void AwaitSends() = 0;

  void AwaitAll() {
    AwaitReceives();
    AwaitSends();
  }
};

// One rank's end. Safe to call from any thread.
class Transport {
 public:
  virtual ~Transport() = default;

  // The queue makes the copies, and may be null for a channel of host memory.
  virtual std::unique_ptr<Exchange> Open(Channel channel, Queue* queue) = 0;
  // The same on kData, for a transport that treats the two scopes apart.
  virtual std::unique_ptr<Exchange> OpenData(Queue& queue, Scope /*scope*/) { return Open(Channel::kData, &queue); }

  // Fails the communicator on every rank, for good. The first cause stays.
  virtual void Abort(const Error& cause) = 0;
  virtual std::optional<Error> Failure() const = 0;

  virtual bool IsInOneProcess() const = 0;

  // From now on, a peer that waits for this rank fails.
  virtual void Leave() = 0;

  // The transport of `rank_info`, among these ranks of this communicator.
  virtual std::unique_ptr<Transport> Split(uint64_t id, std::span<const int> members, const RankInfo& rank_info) = 0;
};

// When a wait for peers that starts now gives up, and why.
Deadline OperationDeadline();
Error PeerTimedOut(const RankInfo& rank_info, int peer);

Error PeerLeft(const RankInfo& rank_info, int peer);

}  // namespace foothill
