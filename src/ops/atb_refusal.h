// ATB tells kinds of bad input apart, so its operators' refusals carry their status.
#pragma once

#include "atb/types.h"
#include "core/error.h"
#include "core/function_ref.h"

namespace foothill {

class AtbRefusal : public Error {
 public:
  AtbRefusal(atb::Status status, const std::string& message)
      : Error(Fault::kInvalidArgument, message), status_(status) {}
  atb::Status status() const { return status_; }

 private:
  atb::Status status_;
};

template <class... Args>
[[noreturn]] void RefuseAs(atb::Status status, fmt::format_string<Args...> format, Args&&... arguments) {
  throw AtbRefusal(status, fmt::vformat(format, fmt::make_format_args(arguments...)));
}

// Gives the status to whatever a shared check refuses.
inline void CheckAs(atb::Status status, FunctionRef<void()> check) {
  try {
    check();
  } catch (const Error& error) {
    throw AtbRefusal(status, error.what());
  }
}

}  // namespace foothill
