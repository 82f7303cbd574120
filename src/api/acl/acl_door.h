#pragma once

#include <cstdint>
#include <cstring>

#include "acl/acl_base.h"
#include "api/door.h"
#include "runtime/stream.h"

namespace foothill {

int AclStatus(Fault fault);

inline aclError AclDoor(std::string_view call, FunctionRef<void()> body) noexcept {
  return Door(call, AclStatus, body);
}

// A program may have stored any number in an enum, and reading that as the enum would be undefined.
template <class Enum>
int StoredEnum(const Enum& stored) {
  static_assert(sizeof stored == sizeof(int));
  int value = 0;
  std::memcpy(&value, &stored, sizeof value);
  return value;
}

// For a time-out in milliseconds, where -1 means none.
Deadline DeadlineIn(int32_t timeout_ms);

}  // namespace foothill
