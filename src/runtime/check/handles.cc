#include "runtime/check/handles.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "core/error.h"
#include "core/log.h"
#include "runtime/check/checker.h"

namespace foothill::check {
namespace {

struct KnownHandles {
  static constexpr size_t kMostSpent = 4096;

  std::mutex mutex;
  std::unordered_map<const void*, Leak> live;
  std::deque<std::pair<const void*, std::shared_ptr<const CallSite>>> spent;
};

KnownHandles& GetKnownHandles() {
  static auto* const handles = new KnownHandles;
  return *handles;
}

// One line for each place in the program, in the order of the calls.
void WarnOfLeaks(std::vector<Leak> leaks) {
  struct Total {
    const Leak* first;
    int64_t count = 0;
    size_t bytes = 0;
  };
  std::ranges::sort(leaks, {}, [](const Leak& leak) { return leak.site->order(); });
  std::vector<Total> totals;
  std::unordered_map<std::string, size_t> index_of;
  for (const Leak& leak : leaks) {
    const auto [entry, is_new] = index_of.emplace(leak.site->Caller() + std::string(leak.site->call()), totals.size());
    if (is_new) totals.push_back({&leak});
    ++totals[entry->second].count;
    totals[entry->second].bytes += leak.bytes;
  }
  for (const auto& [first, count, bytes] : totals) {
    Log(LogLevel::kOff, "check",
        fmt::format("warning: leaked {} {}{}{}, {} {}", count, first->kind, count > 1 ? "s" : "",
                    bytes > 0 ? fmt::format(" of {} bytes{}", bytes, count > 1 ? " in all" : "") : "",
                    count > 1 ? "the first from" : "from", first->site->Describe()));
  }
}

}  // namespace

void NoteHandle(const void* handle, std::string_view kind) {
  if (!Enabled()) return;
  Leak leak{kind, CallSite::Current()};
  const std::scoped_lock lock(GetKnownHandles().mutex);
  GetKnownHandles().live.emplace(handle, std::move(leak));
}

void NoteHandleEnded(const void* handle) noexcept {
  if (!Enabled()) return;
  const std::scoped_lock lock(GetKnownHandles().mutex);
  GetKnownHandles().live.erase(handle);
}

void NoteSpent(const void* executor) {
  if (!Enabled()) return;
  auto site = CallSite::Current();
  KnownHandles& handles = GetKnownHandles();
  const std::scoped_lock lock(handles.mutex);
  handles.spent.emplace_back(executor, std::move(site));
  if (handles.spent.size() > KnownHandles::kMostSpent) handles.spent.pop_front();
}

void ReportSpent(const void* executor) {
  if (!Enabled()) return;
  KnownHandles& handles = GetKnownHandles();
  const std::scoped_lock lock(handles.mutex);
  const auto found = std::ranges::find(handles.spent, executor, [](const auto& entry) { return entry.first; });
  if (found == handles.spent.end()) Found("executor is not live: it was spent long ago, or no first phase made it");
  Found(fmt::format("executor was spent by {}. Only a repeatable one that is not yet destroyed may be used again",
                    found->second->Describe()));
}

void Finalize() {
  if (!Enabled()) return;
  std::vector<Leak> leaks = LiveBlocks();
  {
    const std::scoped_lock lock(GetKnownHandles().mutex);
    for (const auto& entry : GetKnownHandles().live) leaks.push_back(entry.second);
  }
  WarnOfLeaks(std::move(leaks));
  if (const int64_t count = TakeFindingCount(); count > 0) {
    Fail(Fault::kMisuse, "aclFinalize: {} finding{}, reported above", count, count > 1 ? "s" : "");
  }
}

}  // namespace foothill::check
