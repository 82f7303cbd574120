#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "core/export.h"
#include "core/function_ref.h"

namespace foothill {

// Why a call failed. Each API turns these into its own status codes.
enum class Fault : uint8_t {
  kNullArgument,
  kInvalidArgument,
  kOutOfRange,
  kUnsupported,
  kInvalidHandle,
  kNullExecutor,
  kInvalidSetting,
  kUnreadableFile,
  kMalformedFile,
  kAlreadyFinalized,
  kNoDevice,
  kInvalidDevice,
  kNoContext,
  kForeignStream,
  kEventPending,
  kEventUntimed,
  kStreamTimeout,
  kEventTimeout,
  kOutOfMemory,
  kInvalidFree,
  kKernelFailed,  // found while queued work ran
  kRanksDisagree,
  kPeerTimeout,
  kPeerFailed,
  kNetwork,
  kMisuse,  // a finding of checked mode
  kCancelled,
  kInternal,
};

class FOOTHILL_PRIVATE Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

[[noreturn]] FOOTHILL_PRIVATE void ThrowFormatted(Fault fault, fmt::string_view format, fmt::format_args arguments);

// Messages name the argument, its value and the rule. The door adds the name of the call.
template <class... Args>
[[noreturn]] void Fail(Fault fault, fmt::format_string<Args...> format, Args&&... arguments) {
  ThrowFormatted(fault, format, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void Refuse(fmt::format_string<Args...> format, Args&&... arguments) {
  ThrowFormatted(Fault::kInvalidArgument, format, fmt::make_format_args(arguments...));
}

template <class T>
T& Required(T* pointer, std::string_view name) {
  if (pointer == nullptr) Fail(Fault::kNullArgument, "{} is null", name);
  return *pointer;
}

template <class T>
const T& Required(const std::optional<T>& argument, std::string_view name) {
  if (!argument) Fail(Fault::kNullArgument, "{} is null", name);
  return *argument;
}

// Call only inside a catch block: describes whatever was thrown.
FOOTHILL_PRIVATE Error CurrentError() noexcept;

// For where nothing may be thrown: an error with that message, or one that says that there was no memory to make it.
FOOTHILL_PRIVATE Error ErrorOf(Fault fault, FunctionRef<std::string()> message) noexcept;

// A user's text, quoted, escaped and cut to a length that suits a message.
FOOTHILL_PRIVATE std::string Quoted(std::string_view text);

}  // namespace foothill
