#pragma once

#include <condition_variable>
#include <cstdint>
#include <forward_list>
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
#include "runtime/progress.h"
#include "runtime/task.h"

namespace foothill {

// Runs tasks in order on a host thread of its own, which starts with the first task. On a GPU a task starts once the
// one before has issued its work, so a task that needs earlier results on the host calls Queue::Finish first.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  static constexpr std::string_view kKind = "stream";
  static constexpr std::string_view kLeakName = "stream";

  // Names a task by its place in the stream, from 1.
  using Ticket = uint64_t;

  // While this lives the stream cannot go on without the calling thread, which is therefore refused a wait for it.
  class Holder {
   public:
    explicit Holder(Stream& stream);
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder();

   private:
    Stream* const enclosing_;
  };

  // For a task's body: the stream that runs it. That of a graph's task differs from launch to launch.
  static Stream& Held();

  // `name` is for findings and the trace.
  Stream(Backend& backend, int device, std::string name)
      : backend_(backend), device_(device), timeline_(std::make_shared<check::Timeline>(std::move(name))) {}

  int device() const { return device_; }
  const std::shared_ptr<check::Timeline>& timeline() const { return timeline_; }

  // Keeps alive the blocks that the task touches, until it is done. In a capture it only records the task, and gives 0.
  Ticket Submit(Task task);
  Ticket LastTicket() const { return submitted_.value(); }
  Ticket RunningTicket() const { return issued_.value() + 1; }  // for a task's body

  // Whether that task and those before it are done or cancelled. Wait gives false on expiry or on `stop`. Both
  // are for the host: checked mode takes a yes as something that the program knows.
  bool IsDone(Ticket ticket) const;
  bool Wait(Ticket ticket, Deadline deadline = {}, const std::stop_token& stop = {}) const;

  // Returns once that task has given all its work to the queue, or gives false on `stop`.
  bool WaitUntilIssued(Ticket ticket, const std::stop_token& stop) const { return issued_.WaitFor(ticket, {}, stop); }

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
  using Tasks = std::forward_list<Task>;

  // What the running task needs from outside this stream.
  struct Blocker {
    std::optional<Clock::time_point> needs_peers_since;
    std::optional<AwaitedTask> awaits;
  };

  bool IsStuckBefore(Ticket ticket) const;
  Tasks TakeDoneTasks(Ticket most);
  void StartThread();
  void Serve();
  bool AwaitTask(Ticket ticket, const std::stop_token& closing);
  void SetBlocker(Blocker blocker);
  // The stream's thread has nobody to throw to, so these work with no memory left.
  void Issue(const Task& task, const std::stop_token& stop) noexcept;
  void Run(const Task& task, const std::stop_token& stop) noexcept;
  void Complete(const std::exception_ptr& failure) noexcept;
  void Attempt(std::string_view call, FunctionRef<void()> step) noexcept;

  Backend& backend_;
  const int device_;
  const std::shared_ptr<check::Timeline> timeline_;
  std::stop_source stop_;
  std::stop_source closing_;

  mutable std::mutex mutex_;
  std::condition_variable thread_ended_;
  std::unique_ptr<Queue> queue_;  // exists while the thread runs
  Blocker blocker_;
  std::optional<Error> failure_;

  // The stream's thread follows this list with no lock, as far as `submitted_` says. The last task that is done stays
  // in it as that thread's foothold, and a blank one stands for ticket 0.
  Tasks tasks_{1};
  Ticket oldest_ = 0;
  Tasks::iterator newest_ = tasks_.begin();
  Progress submitted_;
  Progress issued_;
  Progress done_;
  Tasks::iterator last_done_ = tasks_.begin();
};

}  // namespace foothill
