#pragma once

#include <string_view>

#include "acl/acl_base.h"

namespace foothill::test {

// Plans the call in support/row_calls.h, and returns the status. The handle with this number is null, and `handles`
// gets how many there are.
int PlanPlainRowCall(std::string_view name, aclDataType type, int null_handle = -1, int* handles = nullptr);

}  // namespace foothill::test
