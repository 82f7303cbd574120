// Gloo's TCP transport, and none of its collectives: those would not sum in rank order.
#include "comm/links.h"

#include <gloo/transport/context.h>
#include <gloo/transport/tcp/address.h>
#include <gloo/transport/tcp/device.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <vector>

#include "comm/gloo/loop_pause.h"

namespace foothill {
namespace {

// Gloo writes to its sockets with writev, so a dead peer would end this process.
class SigpipeShield {
 public:
  SigpipeShield() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &before_);
  }
  SigpipeShield(const SigpipeShield&) = delete;
  SigpipeShield& operator=(const SigpipeShield&) = delete;
  ~SigpipeShield() {
    if (sigismember(&before_, SIGPIPE) != 0) return;
    const timespec now{};
    sigtimedwait(&sigpipe_, nullptr, &now);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t before_{};
};

sockaddr_storage SocketAddressIn(const std::vector<char>& address) {
  return gloo::transport::tcp::Address(address).getSockaddr();
}

class GlooLinks final : public Links {
 public:
  GlooLinks(const char* ip, int rank, int size) : peers_(size) {
    const SigpipeShield shield;  // which Gloo's thread inherits
    const auto device = gloo::transport::tcp::CreateDevice(ip);
    pause_ = std::make_unique<LoopPause>(std::static_pointer_cast<gloo::transport::tcp::Device>(device));
    context_ = device->createContext(rank, size);
    context_->setTimeout(std::chrono::milliseconds(0));  // none
  }

  std::string Listen(int peer) override {
    const std::scoped_lock lock(mutex_);
    const std::vector<char> address = context_->createPair(peer)->address().bytes();
    return {address.begin(), address.end()};
  }

  void Connect(int peer, const std::string& address) override {
    gloo::transport::Pair& pair = *context_->getPair(peer);
    const std::vector<char> listening = pair.address().bytes();
    const std::vector<char> remote(address.begin(), address.end());
    if (remote.size() != listening.size()) throw std::runtime_error("the peer has another version of Gloo");
    pair.connect(remote);
    const std::scoped_lock lock(mutex_);
    peers_[peer].ends = {SocketAddressIn(listening), SocketAddressIn(pair.address().bytes()), SocketAddressIn(remote)};
  }

  // Gloo does not show its descriptors. Unrelated calls may share a local port, but not one that was listened on.
  bool Owns(int descriptor) override {
    sockaddr_storage local{};
    sockaddr_storage remote{};
    socklen_t length = sizeof local;
    if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&local), &length) != 0 ||
        getpeername(descriptor, reinterpret_cast<sockaddr*>(&remote), &length) != 0) {
      return false;
    }
    const auto same = [length](const auto& one, const auto& other) { return std::memcmp(&one, &other, length) == 0; };
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(peers_, [&](const Peer& peer) {
      return peer.ends && same(local, peer.ends->local) &&
             (same(local, peer.ends->listening) || same(remote, peer.ends->peer_listening));
    });
  }

  std::unique_ptr<LinkTransfer> Send(int peer, uint64_t tag, std::span<std::byte> bytes) override {
    return Start(peer, tag, bytes, /*sends=*/true);
  }

  std::unique_ptr<LinkTransfer> Receive(int peer, uint64_t tag, std::span<std::byte> bytes) override {
    return Start(peer, tag, bytes, /*sends=*/false);
  }

  // Closing a pair does not wake those who wait on it.
  void Close(int peer) override {
    const std::scoped_lock lock(mutex_);
    peers_[peer].closed = true;
    if (const auto& pair = context_->getPair(peer)) pair->close();
    for (gloo::transport::UnboundBuffer* buffer : peers_[peer].buffers) {
      buffer->abortWaitSend();
      buffer->abortWaitRecv();
    }
  }

 private:
  // Both sides listen, and then one calls the other.
  struct Ends {
    sockaddr_storage listening;
    sockaddr_storage local;
    sockaddr_storage peer_listening;
  };

  struct Peer {
    std::optional<Ends> ends;
    std::set<gloo::transport::UnboundBuffer*> buffers;
    bool closed = false;
  };

  class Transfer final : public LinkTransfer {
   public:
    Transfer(GlooLinks& links, int peer, std::span<std::byte> bytes, bool sends)
        : links_(links),
          peer_(peer),
          sends_(sends),
          buffer_(links.context_->createUnboundBuffer(bytes.data(), bytes.size())) {
      const std::scoped_lock lock(links_.mutex_);
      if (links_.peers_[peer].closed) throw std::runtime_error("the link is closed");
      links_.peers_[peer].buffers.insert(buffer_.get());
    }
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer() override {
      const std::scoped_lock lock(links_.mutex_);
      links_.peers_[peer_].buffers.erase(buffer_.get());
    }

    void Post(uint64_t tag) const {
      const SigpipeShield shield;
      sends_ ? buffer_->send(peer_, tag) : buffer_->recv(peer_, tag);
    }

    // An abort hides a completion from the first wait.
    void Wait(std::chrono::milliseconds timeout) override {
      const auto wait = [this](auto limit) { return sends_ ? buffer_->waitSend(limit) : buffer_->waitRecv(limit); };
      if (!wait(timeout) && !wait(std::chrono::milliseconds(0))) throw std::runtime_error("the link is closed");
    }

   private:
    GlooLinks& links_;
    const int peer_;
    const bool sends_;
    const std::unique_ptr<gloo::transport::UnboundBuffer> buffer_;
  };

  std::unique_ptr<LinkTransfer> Start(int peer, uint64_t tag, std::span<std::byte> bytes, bool sends) {
    auto transfer = std::make_unique<Transfer>(*this, peer, bytes, sends);
    const std::scoped_lock paused(*pause_);
    transfer->Post(tag);
    return transfer;
  }

  std::shared_ptr<gloo::transport::Context> context_;
  std::unique_ptr<LoopPause> pause_;
  std::mutex mutex_;
  std::vector<Peer> peers_;
};

}  // namespace
}  // namespace foothill

foothill::Links* FoothillGlooLinks(const char* ip, int rank, int size) {
  return new foothill::GlooLinks(ip, rank, size);
}
