#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/function_ref.h"
#include "runtime/check/timeline.h"
#include "runtime/memory.h"
#include "runtime/task.h"

namespace foothill {

using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;  // none never expires

// Runs tasks in order on a host thread of its own, which starts with the first task. On a GPU a task starts once the
// one before has issued its work, so a task that needs earlier results on the host calls Queue::Finish first.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  static constexpr std::string_view kKind = "stream";
  static constexpr std::string_view kLeakName = "stream";

  // Names a task by its place in the stream, from 1.
  using Ticket = uint64_t;

  // `name` is for findings and the trace.
  Stream(Backend& backend, int device, std::string name)
      : backend_(backend), device_(device), timeline_(std::make_shared<check::Timeline>(std::move(name))) {}

  int device() const { return device_; }
  const std::shared_ptr<check::Timeline>& timeline() const { return timeline_; }

  // Keeps alive the blocks that the task touches, until it is done.
  Ticket Submit(Task task);
  Ticket LastTicket() const;

  // Whether that task and those before it are done or cancelled. Wait gives false on expiry or on `stop`. Both
  // are for the host: checked mode takes a yes as something that the program knows.
  bool IsDone(Ticket ticket) const;
  bool Wait(Ticket ticket, Deadline deadline = {}, const std::stop_token& stop = {}) const;

  // Returns once that task has given all its work to the queue, or gives false on `stop`.
  bool WaitUntilIssued(Ticket ticket, const std::stop_token& stop) const;

  // Throws, once, the first failure since the last call. Tasks after a failed one still run.
  void ThrowIfFailed();

  // Waits for all work so far, then does the same. Throws Fault::kStreamTimeout on expiry.
  void Synchronize(Deadline deadline = {});

  // Both end the stream for good. Close waits for its work and its thread. Cancel drops the queued work, asks the
  // running task to stop, and returns at once.
  void Close();
  void Cancel();

  // Waits for the work so far, but cancels the stream once that work is behind a collective, here or through events,
  // that has run for a second.
  void CancelIfStuck();

 private:
  struct Queued {
    Task task;
    std::vector<std::shared_ptr<const Allocation>> blocks;
    Clock::time_point started{};
  };

  bool IsStuckBefore(Ticket ticket) const;
  bool Observe(Ticket ticket) const;
  void StartThread();
  void Serve();
  // The stream's thread has nobody to throw to, so these work with no memory left.
  void Issue(const Task& task, const std::stop_token& stop) noexcept;
  void Complete(const std::exception_ptr& failure) noexcept;
  void Attempt(std::string_view call, FunctionRef<void()> step) noexcept;

  Backend& backend_;
  const int device_;
  const std::shared_ptr<check::Timeline> timeline_;
  std::stop_source stop_;

  mutable std::mutex mutex_;
  std::condition_variable work_arrived_;
  mutable std::condition_variable_any work_issued_;
  mutable std::condition_variable work_done_;
  std::unique_ptr<Queue> queue_;  // exists while the thread runs
  std::list<Queued> waiting_;
  std::list<Queued> running_;
  Ticket submitted_ = 0;
  Ticket issued_ = 0;
  Ticket done_ = 0;
  bool closed_ = false;
  std::optional<Error> failure_;
};

}  // namespace foothill
