#include "runtime/check/call_site.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <atomic>
#include <map>
#include <mutex>

#include "core/error.h"

namespace foothill::check {
namespace {

// Plain data, because static destructors may call in after the thread's objects are gone.
thread_local std::string_view entered_call;
thread_local std::string_view entered_suffix;
thread_local uint64_t entered_number = 0;  // 0 until it is first needed

std::atomic<int64_t> finding_count = 0;

uint64_t NextNumberOf(std::string_view call, std::string_view suffix) {
  static std::mutex mutex;
  static auto* const counts = new std::map<std::pair<std::string_view, std::string_view>, uint64_t>;
  const std::scoped_lock lock(mutex);
  return ++(*counts)[{call, suffix}];
}

const link_map* ModuleOf(const void* code, Dl_info& info) {
  void* module = nullptr;
  return dladdr1(code, &info, &module, RTLD_DL_LINKMAP) != 0 ? static_cast<const link_map*>(module) : nullptr;
}

}  // namespace

void CallSite::Enter(std::string_view call, std::string_view suffix) noexcept {
  entered_call = call;
  entered_suffix = suffix;
  entered_number = 0;
}

std::shared_ptr<const CallSite> CallSite::Current() { return std::make_shared<const CallSite>(); }

CallSite::CallSite() : call_(entered_call), suffix_(entered_suffix) {
  static std::atomic<uint64_t> next_order = 0;
  if (entered_number == 0) entered_number = NextNumberOf(call_, suffix_);
  number_ = entered_number;
  order_ = next_order++;
  backtrace(frames_.data(), static_cast<int>(frames_.size()));
}

std::string CallSite::Describe() const { return fmt::format("{}{} #{} ({})", call_, suffix_, number_, Caller()); }

std::string CallSite::Caller() const {
  Dl_info info;
  const link_map* const library = ModuleOf(&finding_count, info);
  bool inside = false;  // a sanitizer puts a frame of its own first
  for (const void* frame : frames_) {
    const link_map* module = ModuleOf(frame, info);
    if (module == nullptr) break;
    if (module == library) {
      inside = true;
    } else if (inside) {
      // One less than the return address lies in the call itself.
      const std::string path = Quoted(info.dli_fname);
      return fmt::format("{}+{:#x}", path.substr(1, path.rfind('"') - 1),
                         reinterpret_cast<uintptr_t>(frame) - module->l_addr - 1);
    }
  }
  return "caller unknown";
}

void Found(std::string_view finding) {
  ++finding_count;
  Fail(Fault::kMisuse, "{}: {}", CallSite().Describe(), finding);
}

int64_t TakeFindingCount() { return finding_count.exchange(0); }

}  // namespace foothill::check
