// TCP, for the rendezvous and for watching peers. Failures are Fault::kNetwork.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/stream.h"

namespace foothill {

struct Endpoint {
  std::string ip;  // numeric, version 4 or 6
  uint16_t port = 0;

  std::string ToString() const;
};

bool IsIpAddress(const std::string& text);
bool IsLoopback(const std::string& ip);

// What HCCL_IF_IP or HCCL_SOCKET_IFNAME names, or else loopback.
std::string ListeningAddress();

class Socket {
 public:
  explicit Socket(int descriptor = -1) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  // Port 0 takes a free one.
  static Socket Listen(const Endpoint& endpoint);
  static Socket Connect(const Endpoint& endpoint, Clock::time_point deadline);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  uint16_t port() const;

  // Never waits, and gives no socket if nobody is calling.
  Socket Accept() const;

  // False if the peer has gone, or takes nothing for a second.
  bool Send(std::span<const std::byte> bytes) const;
  // Appends some of what has arrived, without waiting. False at the end of the stream.
  bool Receive(std::vector<std::byte>& bytes) const;

 private:
  int descriptor_;
};

// Sleeps until one of the descriptors can be read, or has ended, or until the deadline. Ignores negative ones.
void AwaitInput(std::span<const int> descriptors, Clock::time_point deadline);

}  // namespace foothill
