// The one message format of root infos, the rendezvous and the connections that watch peers. No tensor data uses it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "comm/socket.h"
#include "core/error.h"

namespace foothill {

using Secret = std::array<uint64_t, 2>;

Secret RandomSecret();

struct ControlMessage {
  enum class Kind : uint8_t {
    kRootInfo,  // the rendezvous's secret and endpoint
    kHello,     // a rank to the rendezvous: the secret, and all about itself, with its GPU in `text`
    kMember,    // the answer, once for each rank: that rank's hello, with the new communicator's secret
    kGreeting,  // a rank to a peer: that secret, and its rank
    kLink,      // a rank to a peer: in `text`, the address of its end of their data link
    kReady,     // all of its data links are made
    kFailure,   // `fault` and `text`
    kGoodbye,
  };

  static constexpr size_t kLongestText = 1024;

  Kind kind = Kind::kGoodbye;
  Secret secret{};
  int rank = 0;
  int size = 1;
  int device = 0;
  uint64_t process = 0;  // random, so that it tells processes apart across hosts
  Endpoint endpoint{};
  Fault fault = Fault::kPeerFailed;
  std::string text{};

  static ControlMessage Failure(const Error& error);
  // With control characters removed, as it ends up in logs.
  Error ToError() const;
};

// Cuts a text that is too long.
std::vector<std::byte> EncodeMessage(const ControlMessage& message);

// Takes a message off the front of the bytes, or none if it has not all arrived. Throws Fault::kNetwork at bytes that
// are no message. In the result 0 <= rank < size <= kMostRanks, and the endpoint's address is numeric or empty.
std::optional<ControlMessage> ParseMessage(std::span<const std::byte>& bytes);

// A connection that carries messages.
class ControlStream {
 public:
  explicit ControlStream(Socket socket = Socket()) : socket_(std::move(socket)) {}

  // Negative once the peer has gone or has sent something that is no message, and for a default-made stream.
  int descriptor() const { return ended_ ? -1 : socket_.descriptor(); }
  bool ended() const { return descriptor() < 0; }

  // May be called from any thread, one at a time.
  bool Send(const ControlMessage& message) const { return socket_.Send(EncodeMessage(message)); }

  // None if there is none yet, or by the deadline, or if the stream has ended.
  std::optional<ControlMessage> TryRead();
  std::optional<ControlMessage> Read(Clock::time_point deadline);

 private:
  Socket socket_;
  std::vector<std::byte> unread_;
  bool ended_ = false;
};

}  // namespace foothill
