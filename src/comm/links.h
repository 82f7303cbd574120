// What the Gloo module gives the library: data links to ranks in other processes. Failures are std::exceptions.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace foothill {

// One message under way. Unless Wait has returned, its link must be closed before this is destroyed.
class LinkTransfer {
 public:
  virtual ~LinkTransfer() = default;

  // Throws at the time-out, which closes all links, and if its link was closed or broke before it was done.
  virtual void Wait(std::chrono::milliseconds timeout) = 0;
};

// Safe to call from any thread.
class Links {
 public:
  virtual ~Links() = default;

  // Each side listens, and then connects to the address that the other got. Close ends a wait in Connect.
  virtual std::string Listen(int peer) = 0;
  virtual void Connect(int peer, const std::string& address) = 0;

  // Whether this descriptor is the socket of a connected link.
  virtual bool Owns(int descriptor) = 0;

  // Messages with equal tags match in order, and must have equal sizes.
  virtual std::unique_ptr<LinkTransfer> Send(int peer, uint64_t tag, std::span<std::byte> bytes) = 0;
  virtual std::unique_ptr<LinkTransfer> Receive(int peer, uint64_t tag, std::span<std::byte> bytes) = 0;

  virtual void Close(int peer) = 0;
};

}  // namespace foothill

// The caller owns the result.
extern "C" __attribute__((visibility("default"))) foothill::Links* FoothillGlooLinks(const char* ip, int rank,
                                                                                     int size);
