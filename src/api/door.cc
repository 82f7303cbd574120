#include "api/door.h"

#include <string>
#include <utility>

#include "core/log.h"
#include "core/process.h"
#include "runtime/check/call_site.h"

namespace foothill {
namespace {

struct RecentErrors {
  std::string pending;
  std::string taken;
};

// A program's static destructors may call in after this thread's objects are gone.
thread_local bool recent_errors_destroyed = false;

RecentErrors* GetRecentErrors() {
  struct Owner : RecentErrors {
    ~Owner() { recent_errors_destroyed = true; }
  };
  if (recent_errors_destroyed) return nullptr;
  thread_local Owner errors;
  return &errors;
}

void KeepError(const std::string& message) {
  constexpr size_t kMostKept = 16 << 10;
  RecentErrors* errors = GetRecentErrors();
  if (errors == nullptr) return;
  std::string& pending = errors->pending;
  pending = pending.empty() ? message : message + '\n' + pending;
  if (pending.size() > kMostKept) pending.resize(std::min(pending.rfind('\n', kMostKept), kMostKept));
}

}  // namespace

int Door(std::string_view call, int (*status_of)(Fault), FunctionRef<void()> body) noexcept {
  try {
    try {
      if (IsForkedChild()) {
        Fail(Fault::kUnsupported, "this process was forked after its parent had used Foothill: fork first, or exec");
      }
      check::CallSite::Enter(call);
      body();
      return 0;
    } catch (const std::exception&) {
      const Error error = CurrentError();
      // A finding names its own call. FOOTHILL_CHECK asked for it, so no log level hides it.
      const bool finding = error.fault() == Fault::kMisuse;
      const std::string message = finding ? error.what() : fmt::format("{}: {}", call, error.what());
      Log(finding ? LogLevel::kOff : LogLevel::kError, finding ? "check" : "error", message);
      KeepError(message);
      return status_of(finding ? Fault::kInvalidArgument : error.fault());
    }
  } catch (const std::exception&) {
    return status_of(Fault::kOutOfMemory);  // no room even for the message
  }
}

const char* TakeRecentErrors() noexcept {
  RecentErrors* errors = GetRecentErrors();
  if (errors == nullptr || errors->pending.empty()) return nullptr;
  errors->taken = std::exchange(errors->pending, {});
  return errors->taken.c_str();
}

}  // namespace foothill
