// What every exported function does around its one call down.
#pragma once

#include <string_view>

#include "core/error.h"
#include "core/function_ref.h"

namespace foothill {

// Runs `body` and returns 0. If it throws, logs "<call>: <message>", keeps that for aclGetRecentErrMsg, and returns
// the API's code for the fault.
int Door(std::string_view call, int (*status_of)(Fault), FunctionRef<void()> body) noexcept;

// This thread's messages, newest first, or null. Valid until the next call.
const char* TakeRecentErrors() noexcept;

}  // namespace foothill
