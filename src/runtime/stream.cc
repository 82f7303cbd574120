#include "runtime/stream.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>
#include <utility>

#include "core/log.h"
#include "core/process.h"
#include "core/trace.h"
#include "runtime/capture.h"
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
thread_local Stream* held_stream = nullptr;

// No task may run while the process destroys its static objects.
void StopStreamsAtExit() {
  if (IsForkedChild()) return;
  exiting = true;
  const auto all = HandleTable<RunningStream>::Get().All();
  for (const auto& running : all) running->stream->Cancel();
  for (const auto& running : all) running->stream->Close();
}

}  // namespace

Stream::Holder::Holder(Stream& stream) : enclosing_(std::exchange(held_stream, &stream)) {}
Stream::Holder::~Holder() { held_stream = enclosing_; }
Stream& Stream::Held() { return *held_stream; }

Stream::Ticket Stream::Submit(Task task) {
  for (const Access& access : task.accesses) HoldMemory(access.view.extent(), task.blocks);
  if (RecordInCapture(*this, task)) return 0;
  if (task.take_turn) task.run = task.take_turn();
  Tasks added;
  added.push_front(std::move(task));

  Tasks done;  // outlives the lock
  const std::scoped_lock lock(mutex_);
  if (closing_.stop_requested() || exiting) {
    Fail(Fault::kCancelled, "the stream was destroyed, or the process is exiting");
  }
  if (!queue_) StartThread();
  const Ticket ticket = submitted_.value() + 1;
  if (check::Enabled()) check::Admit(added.front(), timeline_, ticket);
  tasks_.splice_after(newest_, added);
  ++newest_;
  submitted_.Advance();
  // Memory is cheapest to free on the thread that allocated it, a little at a time.
  done = TakeDoneTasks(2);
  return ticket;
}

Stream::Tasks Stream::TakeDoneTasks(Ticket most) {
  const Ticket count = std::min(most, done_.value() - oldest_);
  Tasks taken;
  taken.splice_after(taken.before_begin(), tasks_, tasks_.before_begin(),
                     std::next(tasks_.begin(), static_cast<int64_t>(count)));
  oldest_ += count;
  return taken;
}

bool Stream::IsDone(Ticket ticket) const {
  if (done_.value() < ticket) return false;
  if (check::Enabled()) check::NoteDone(*timeline_, ticket);
  return true;
}

bool Stream::Wait(Ticket ticket, Deadline deadline, const std::stop_token& stop) const {
  if (held_stream == this && ticket >= RunningTicket()) {
    Fail(Fault::kUnsupported, "a callback or host function cannot wait for the stream that it holds");
  }
  std::optional<TraceSpan> span;
  if (Tracing()) span.emplace("wait for " + timeline_->name());
  done_.WaitFor(ticket, deadline, stop);
  return IsDone(ticket);
}

void Stream::ThrowIfFailed() {
  const std::scoped_lock lock(mutex_);
  if (const auto failure = std::exchange(failure_, std::nullopt)) throw Error(*failure);
}

void Stream::Synchronize(Deadline deadline) {
  RefuseWaitInCapture(*this);
  if (!Wait(LastTicket(), deadline)) Fail(Fault::kStreamTimeout, "the time-out expired with work still queued");
  ThrowIfFailed();
}

void Stream::Close() {
  AbandonCapture(*this);
  std::unique_lock lock(mutex_);
  closing_.request_stop();
  if (held_stream != this) thread_ended_.wait(lock, [this] { return !queue_; });
  IsDone(LastTicket());
}

void Stream::Cancel() {
  AbandonCapture(*this);
  stop_.request_stop();
  const std::scoped_lock lock(mutex_);
  closing_.request_stop();
  if (check::Enabled()) check::NoteDone(*timeline_, LastTicket());  // the program has no way left to wait for it
}

void Stream::CancelIfStuck() {
  const Ticket last = LastTicket();
  while (!IsStuckBefore(last)) {
    if (done_.SleepUntil(last, Clock::now() + std::chrono::milliseconds(20))) return;
  }
  Cancel();
  // At the level of errors, which is the default one.
  Log(LogLevel::kError, "warning",
      fmt::format("a forced reset dropped the work of {}, which was waiting for other ranks", timeline_->name()));
}

// Each step leads to a task that was submitted earlier, so this ends.
bool Stream::IsStuckBefore(Ticket ticket) const {
  std::unique_lock lock(mutex_);
  if (issued_.value() >= ticket) return false;
  const auto [needs_peers_since, awaits] = blocker_;
  lock.unlock();
  if (needs_peers_since) return Clock::now() - *needs_peers_since >= std::chrono::seconds(1);
  return awaits && awaits->first->IsStuckBefore(awaits->second);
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
  const Holder holder(*this);
  const std::stop_token stop = stop_.get_token();
  const std::stop_token closing = closing_.get_token();
  auto task = last_done_;
  for (Ticket ticket = 1; AwaitTask(ticket, closing); ++ticket) {
    if (ticket > kMostInFlight) done_.WaitFor(ticket - kMostInFlight);
    ++task;
    const bool may_block = task->take_turn || task->awaits;
    if (may_block) SetBlocker({task->take_turn ? Deadline(Clock::now()) : std::nullopt, task->awaits});
    Issue(*task, stop);
    if (may_block) SetBlocker({});
    issued_.Advance();
  }
  done_.WaitFor(issued_.value());
  std::unique_lock lock(mutex_);
  TakeDoneTasks(UINT64_MAX);
  queue_.reset();
  thread_ended_.notify_all();
}

// False once the stream is closed and has no such task.
bool Stream::AwaitTask(Ticket ticket, const std::stop_token& closing) {
  if (submitted_.PollFor(ticket, closing)) return true;
  Tasks done;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) done = TakeDoneTasks(UINT64_MAX);
  done.clear();
  submitted_.SleepUntil(ticket, {}, closing);
  return submitted_.value() >= ticket;
}

void Stream::SetBlocker(Blocker blocker) {
  const std::scoped_lock lock(mutex_);
  std::swap(blocker_, blocker);
}

void Stream::Issue(const Task& task, const std::stop_token& stop) noexcept {
  Run(task, stop);
  try {
    queue_->WhenDone([this](const std::exception_ptr& failure) { Complete(failure); });
  } catch (const std::exception&) {
    Attempt(task.call, [&] { queue_->Finish(); });
    done_.WaitFor(issued_.value());
    Complete(nullptr);
  }
}

void Stream::Run(const Task& task, const std::stop_token& stop) noexcept {
  if (stop.stop_requested()) return;
  Attempt(task.call, [&] {
    if (!task.steps) return RunTraced(task.call, task.accesses, *queue_, [&](Queue& queue) { task.run(queue, stop); });
    std::optional<TraceSpan> span;
    if (Tracing()) span.emplace(std::string(task.call));
    for (const Task& step : *task.steps) Run(step, stop);
  });
}

// What a task holds is free before anyone sees it as done.
void Stream::Complete(const std::exception_ptr& failure) noexcept {
  Task& task = *++last_done_;
  if (failure) Attempt(task.call, [&] { std::rethrow_exception(failure); });
  task.blocks.clear();
  if (!task.may_linger) task = {};
  done_.Advance();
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
