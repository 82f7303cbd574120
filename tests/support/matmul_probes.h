#pragma once

#include <functional>
#include <map>
#include <string>

#include "acl/acl_base.h"

namespace foothill::test {

// By their names in docs/support.md: whether the matrix products and convolutions are planned for data of this type.
std::map<std::string, std::function<bool(aclDataType)>> MatmulProbes();

}  // namespace foothill::test
