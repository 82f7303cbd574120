// Which call of the program a finding speaks of, and the count of findings.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/settings.h"

namespace foothill::check {

// Nothing else in this folder does any work unless this holds.
inline bool Enabled() { return GetSettings().check; }

class CallSite {
 public:
  // Each door calls this with its name, which is a string literal. An operator's first phase adds a suffix to it.
  static void Enter(std::string_view call, std::string_view suffix = {}) noexcept;

  // The call that this thread is in.
  static std::shared_ptr<const CallSite> Current();

  CallSite();

  // "aclrtMalloc #3 (./app+0x1a2b)": the third such call, and where it was made, as addr2line takes it.
  std::string Describe() const;
  std::string Caller() const;
  std::string_view call() const { return call_; }
  uint64_t order() const { return order_; }  // among all calls

 private:
  std::string_view call_;
  std::string_view suffix_;
  uint64_t number_;
  uint64_t order_;
  std::array<void*, 20> frames_{};
};

// Counts a finding about the current call, and throws it as Fault::kMisuse.
[[noreturn]] void Found(std::string_view finding);

// Since the last time that this was asked.
int64_t TakeFindingCount();

}  // namespace foothill::check
