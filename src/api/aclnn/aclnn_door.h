#pragma once

#include "aclnn/aclnn_base.h"
#include "api/door.h"

namespace foothill {

int AclnnStatus(Fault fault);

inline aclnnStatus AclnnDoor(std::string_view call, FunctionRef<void()> body) noexcept {
  return Door(call, AclnnStatus, body);
}

}  // namespace foothill
