#pragma once

#include <cstdint>

#include "acl/acl_base.h"
#include "api/door.h"
#include "runtime/stream.h"

namespace foothill {

int AclStatus(Fault fault);

inline aclError AclDoor(std::string_view call, FunctionRef<void()> body) noexcept {
  return Door(call, AclStatus, body);
}

// For a time-out in milliseconds, where -1 means none.
Deadline DeadlineIn(int32_t timeout_ms);

}  // namespace foothill
