#include "runtime/stream.h"

#include <atomic>
#include <cstdlib>
#include <thread>
#include <utility>

#include "core/log.h"
#include "core/process.h"
#include "core/trace.h"
#include "runtime/check/checker.h"
#include "runtime/handle_table.h"

namespace foothill {
namespace {

// A stream whose thread runs, whether or not the program still has a handle to it.
struct RunningStream {
  std::shared_ptr<Stream> stream;
};

// Enough to keep a GPU busy. What it has been given cannot be cancelled, and delays every free of its memory.
constexpr Stream::Ticket kMostInFlight = 16;

std::atomic<bool> exiting = false;

// No task may run while the process destroys its static objects.
void StopStreamsAtExit() {
  if (IsForkedChild()) return;
  exiting = true;
  const auto all = HandleTable<RunningStream>::Get().All();
  for (const auto& running : all) running->stream->Cancel();
  for (const auto& running : all) running->stream->Close();
}

// Waking a thread can take ten times as long as a small operator does, so both ends of a stream poll for a moment
// before they sleep. Yielding leaves the core to any thread that has work.
void PollBriefly(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> ready) {
  if (ready()) return;
  const auto end = Clock::now() + std::chrono::microseconds(100);
  do {
    if (lock) lock.unlock();
    std::this_thread::yield();
  } while (!(lock.try_lock() && ready()) && Clock::now() < end);
  if (!lock) lock.lock();
}

}  // namespace

Stream::Ticket Stream::Submit(Task task) {
  Queued queued{std::move(task), {}};
  for (const Access& access : queued.task.accesses) {
    if (auto block = FindAllocation(access.view.extent().data())) queued.blocks.push_back(std::move(block));
  }

  std::unique_lock lock(mutex_);
  if (closed_ || exiting) Fail(Fault::kCancelled, "the stream was destroyed, or the process is exiting");
  if (!queue_) StartThread();
  if (check::Enabled()) check::Admit(queued.task, timeline_, submitted_ + 1);
  waiting_.push_back(std::move(queued));
  const Ticket ticket = ++submitted_;
  lock.unlock();
  work_arrived_.notify_one();
  return ticket;
}

Stream::Ticket Stream::LastTicket() const {
  const std::scoped_lock lock(mutex_);
  return submitted_;
}

bool Stream::IsDone(Ticket ticket) const {
  const std::scoped_lock lock(mutex_);
  return Observe(ticket);
}

bool Stream::Observe(Ticket ticket) const {
  if (done_ < ticket) return false;
  if (check::Enabled()) check::NoteDone(*timeline_, ticket);
  return true;
}

bool Stream::Wait(Ticket ticket, Deadline deadline, const std::stop_token& stop) const {
  std::optional<TraceSpan> span;
  if (Tracing()) span.emplace("wait for " + timeline_->name());
  const std::stop_callback wake(stop, [this] {
    const std::scoped_lock lock(mutex_);
    work_done_.notify_all();
  });
  const auto over = [&] { return done_ >= ticket || stop.stop_requested(); };
  std::unique_lock lock(mutex_);
  PollBriefly(lock, over);
  if (deadline) {
    work_done_.wait_until(lock, *deadline, over);
  } else {
    work_done_.wait(lock, over);
  }
  return Observe(ticket);
}

bool Stream::WaitUntilIssued(Ticket ticket, const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  return work_issued_.wait(lock, stop, [&] { return issued_ >= ticket; });
}

void Stream::ThrowIfFailed() {
  const std::scoped_lock lock(mutex_);
  if (const auto failure = std::exchange(failure_, std::nullopt)) throw Error(*failure);
}

void Stream::Synchronize(Deadline deadline) {
  if (!Wait(LastTicket(), deadline)) Fail(Fault::kStreamTimeout, "the time-out expired with work still queued");
  ThrowIfFailed();
}

void Stream::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  work_arrived_.notify_one();
  work_done_.wait(lock, [this] { return !queue_; });
  Observe(submitted_);
}

void Stream::Cancel() {
  stop_.request_stop();
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  work_arrived_.notify_one();
  if (check::Enabled()) check::NoteDone(*timeline_, submitted_);  // the program has no way left to wait for it
}

void Stream::CancelIfStuck() {
  const Ticket last = LastTicket();
  while (!IsStuckBefore(last)) {
    std::unique_lock lock(mutex_);
    if (work_done_.wait_for(lock, std::chrono::milliseconds(20), [&] { return done_ >= last; })) return;
  }
  Cancel();
  // At the level of errors, which is the default one.
  Log(LogLevel::kError, "warning",
      fmt::format("a forced reset dropped the work of {}, which was waiting for other ranks", timeline_->name()));
}

// Each step leads to a task that was submitted earlier, so this ends.
bool Stream::IsStuckBefore(Ticket ticket) const {
  std::unique_lock lock(mutex_);
  if (issued_ >= ticket || running_.empty()) return false;
  const Queued& latest = running_.back();
  if (latest.task.needs_peers) return Clock::now() - latest.started >= std::chrono::seconds(1);
  const auto awaited = latest.task.awaits;
  lock.unlock();
  return awaited && awaited->first->IsStuckBefore(awaited->second);
}

void Stream::StartThread() {
  const bool traced = Tracing();
  auto queue = backend_.CreateQueue({.device = device_, .threads = 0, .stop = stop_.get_token()});
  // After the backend has started, so that this handler runs before any of the backend's own.
  [[maybe_unused]] static const int registered = std::atexit(StopStreamsAtExit);

  auto& table = HandleTable<RunningStream>::Get();
  void* const entry = table.Add(std::make_shared<RunningStream>(RunningStream{shared_from_this()}));
  try {
    std::thread([self = shared_from_this(), &table, entry, traced] {
      if (traced) TraceThreadAs(self->device_, self->timeline_->name());
      self->Serve();
      table.TryRemove(entry);
    }).detach();
  } catch (const std::system_error& error) {
    table.TryRemove(entry);
    Fail(Fault::kOutOfMemory, "cannot start the stream's thread: {}", error.what());
  }
  queue_ = std::move(queue);
}

void Stream::Serve() {
  const std::stop_token stop = stop_.get_token();
  std::unique_lock lock(mutex_);
  const auto called = [this] { return closed_ || !waiting_.empty(); };
  while (true) {
    PollBriefly(lock, called);
    work_arrived_.wait(lock, called);
    if (waiting_.empty()) break;
    work_done_.wait(lock, [this] { return issued_ - done_ < kMostInFlight; });
    const Task& task = waiting_.front().task;
    if (task.needs_peers) waiting_.front().started = Clock::now();
    running_.splice(running_.end(), waiting_, waiting_.begin());
    lock.unlock();
    Issue(task, stop);
    lock.lock();
    ++issued_;
    work_issued_.notify_all();
  }
  work_done_.wait(lock, [this] { return done_ == issued_; });
  queue_.reset();
  work_done_.notify_all();
}

void Stream::Issue(const Task& task, const std::stop_token& stop) noexcept {
  if (!stop.stop_requested()) {
    Attempt(task.call,
            [&] { RunTraced(task.call, task.accesses, *queue_, [&](Queue& queue) { task.run(queue, stop); }); });
  }
  try {
    queue_->WhenDone([this](const std::exception_ptr& failure) { Complete(failure); });
  } catch (const std::exception&) {
    Attempt(task.call, [&] { queue_->Finish(); });
    std::unique_lock lock(mutex_);
    work_done_.wait(lock, [this] { return done_ == issued_; });
    lock.unlock();
    Complete(nullptr);
  }
}

void Stream::Complete(const std::exception_ptr& failure) noexcept {
  std::list<Queued> finished;
  std::unique_lock lock(mutex_);
  finished.splice(finished.end(), running_, running_.begin());
  lock.unlock();
  if (failure) Attempt(finished.front().task.call, [&] { std::rethrow_exception(failure); });
  finished.clear();  // its blocks are free before anyone sees the task as done
  lock.lock();
  ++done_;
  work_done_.notify_all();
}

void Stream::Attempt(std::string_view call, FunctionRef<void()> step) noexcept {
  try {
    step();
  } catch (const std::exception&) {
    const std::scoped_lock lock(mutex_);
    const Error error = CurrentError();
    const auto message = [&] { return fmt::format("{} failed while running: {}", call, error.what()); };
    if (!failure_) failure_ = ErrorOf(error.fault(), message);
  }
}

}  // namespace foothill
