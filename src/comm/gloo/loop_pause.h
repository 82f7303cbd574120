#pragma once

#include <gloo/transport/tcp/device.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <system_error>

namespace foothill {

// Gloo's Handler, whose callback takes the loop as well as the events since March 2025.
template <class Callback = decltype(&gloo::transport::tcp::Handler::handleEvents)>
class EventHandler;

template <class... Arguments>
class EventHandler<void (gloo::transport::tcp::Handler::*)(Arguments...)> : public gloo::transport::tcp::Handler {
 public:
  void handleEvents(Arguments... /*arguments*/) final { OnEvent(); }

 private:
  virtual void OnEvent() = 0;
};

// Gloo's thread spins while a caller holds the lock of a link that has events, and on a busy machine it takes the very
// core that the caller needs. While this is locked, the thread sleeps instead. Several callers may lock it at once.
class LoopPause final : public EventHandler<> {
 public:
  explicit LoopPause(std::shared_ptr<gloo::transport::tcp::Device> device)
      : device_(std::move(device)), event_(eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE)) {
    if (event_ < 0) throw std::system_error(errno, std::generic_category());
    device_->registerDescriptor(event_, EPOLLIN, this);
  }
  LoopPause(const LoopPause&) = delete;
  LoopPause& operator=(const LoopPause&) = delete;
  ~LoopPause() override {
    device_->unregisterDescriptor(event_, this);
    close(event_);
  }

  void lock() {
    std::unique_lock guard(mutex_);
    ++callers_;
    guard.unlock();
    eventfd_write(event_, 1);
  }

  void unlock() {
    eventfd_t one = 0;
    eventfd_read(event_, &one);
    std::unique_lock guard(mutex_);
    --callers_;
    guard.unlock();
    resumed_.notify_one();
  }

 private:
  // Never for long, because a caller whose link fails waits for the thread to come round.
  void OnEvent() override {
    std::unique_lock guard(mutex_);
    resumed_.wait_for(guard, std::chrono::milliseconds(2), [this] { return callers_ == 0; });
  }

  const std::shared_ptr<gloo::transport::tcp::Device> device_;
  const int event_;  // readable while there are callers
  std::mutex mutex_;
  std::condition_variable resumed_;
  int callers_ = 0;
};

}  // namespace foothill
