#include "runtime/callbacks.h"

#include <pthread.h>

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "core/trace.h"
#include "runtime/check/checker.h"

namespace foothill {
namespace {

struct DueCall {
  // The function knows that the work before it is done, and can tell the rest of the program.
  void Make() const {
    if (check::Enabled()) check::NoteDone(*stream->timeline(), ticket);
    std::optional<TraceSpan> span;
    if (Tracing()) span.emplace("callback of " + stream->timeline()->name());
    std::optional<Stream::Holder> holder;
    if (returned) holder.emplace(*stream);
    call.function(call.argument);
  }

  HostCall call;
  std::shared_ptr<Stream> stream;
  Stream::Ticket ticket;
  // If the stream waits for the call. The last copy of it lets the stream go on, whether or not the call throws.
  std::shared_ptr<Progress> returned = nullptr;
  uint64_t thread = 0;
};

struct Subscriptions {
  static Subscriptions& Get() {
    static auto* const subscriptions = new Subscriptions;
    return *subscriptions;
  }

  std::mutex mutex;
  std::condition_variable call_arrived;
  std::map<std::weak_ptr<Stream>, uint64_t, std::owner_less<>> threads;
  std::list<DueCall> due;
};

// Makes the due calls that `chosen` picks, in order, with the lock released for each.
void MakeChosenCalls(std::unique_lock<std::mutex>& lock, FunctionRef<bool(const DueCall&)> chosen) {
  std::list<DueCall>& due = Subscriptions::Get().due;
  for (auto left = std::ranges::count_if(due, chosen); left > 0; --left) {
    const auto next = std::ranges::find_if(due, chosen);
    if (next == due.end()) return;
    std::list<DueCall> taken;
    taken.splice(taken.end(), due, next);
    lock.unlock();
    taken.front().Make();
    taken.clear();
    lock.lock();
  }
}

// False if the stream has no subscriber.
bool HandToSubscriber(DueCall call, bool blocks, const std::stop_token& stop) {
  const auto returned = blocks ? std::make_shared<Progress>() : nullptr;
  if (blocks) call.returned = {returned.get(), [returned](Progress* /*same*/) { returned->Advance(); }};
  Subscriptions& all = Subscriptions::Get();
  std::unique_lock lock(all.mutex);
  const auto found = all.threads.find(call.stream);
  if (found == all.threads.end()) return false;
  call.thread = found->second;
  all.due.push_back(std::move(call));
  all.call_arrived.notify_all();
  lock.unlock();
  if (blocks && !returned->WaitFor(1, {}, stop)) {
    lock.lock();
    std::erase_if(all.due, [&](const DueCall& each) { return each.returned == returned; });
  }
  return true;
}

}  // namespace

void Subscribe(uint64_t thread, const std::shared_ptr<Stream>& stream) {
  auto& [mutex, call_arrived, threads, due] = Subscriptions::Get();
  const std::scoped_lock lock(mutex);
  std::erase_if(threads, [](const auto& entry) { return entry.first.expired(); });
  if (!threads.emplace(stream, thread).second) Refuse("stream has a subscriber already");
}

void Unsubscribe(uint64_t thread, const std::shared_ptr<Stream>& stream) {
  Subscriptions& all = Subscriptions::Get();
  std::unique_lock lock(all.mutex);
  const auto found = all.threads.find(stream);
  if (found == all.threads.end() || found->second != thread)
    Refuse("threadId ({}) is not subscribed to stream", thread);
  all.threads.erase(found);
  MakeChosenCalls(lock, [&](const DueCall& each) { return each.stream == stream; });
}

bool HasSubscriber(const std::shared_ptr<Stream>& stream) {
  const std::scoped_lock lock(Subscriptions::Get().mutex);
  return Subscriptions::Get().threads.contains(stream);
}

bool MakeDueCalls(Deadline deadline) {
  Subscriptions& all = Subscriptions::Get();
  const auto mine = [self = static_cast<uint64_t>(pthread_self())](const DueCall& each) { return each.thread == self; };
  const auto any = [&] { return std::ranges::any_of(all.due, mine); };
  std::unique_lock lock(all.mutex);
  if (!deadline) {
    all.call_arrived.wait(lock, any);
  } else if (!all.call_arrived.wait_until(lock, *deadline, any)) {
    return false;
  }
  MakeChosenCalls(lock, mine);
  return true;
}

Task HostCallTask(std::string_view name, HostCall call, Caller caller) {
  return {name, {}, [call, caller](Queue& queue, const std::stop_token& stop) {
            queue.Finish();
            Stream& stream = Stream::Held();
            const DueCall due{call, stream.shared_from_this(), stream.RunningTicket()};
            const bool blocks = caller == Caller::kSubscriberBlocking;
            if (caller == Caller::kStream || !HandToSubscriber(due, blocks, stop)) due.Make();
          }};
}

}  // namespace foothill
