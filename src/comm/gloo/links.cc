// Gloo's TCP transport, and none of its collectives: those would not sum in rank order.
#include "comm/links.h"

#include <gloo/transport/context.h>
#include <gloo/transport/tcp/device.h>

#include <csignal>
#include <mutex>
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
    if (address.size() != context_->getPair(peer)->address().bytes().size()) {
      throw std::runtime_error("the peer has another version of Gloo");
    }
    context_->getPair(peer)->connect({address.begin(), address.end()});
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
  struct Peer {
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
