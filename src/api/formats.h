// Reading the format and type tags that programs put on tensors.
#pragma once

#include <cstring>

#include "acl/acl_base.h"

namespace foothill {

// Frameworks tag plain tensors by their rank, with no change to the storage.
constexpr bool IsPlainFormat(int format) {
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCL || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NCDHW;
}

// A program may store any number in a C enum, but reading one outside its range as the enum is undefined.
template <class Enum>
int NumberOf(const Enum& tag) {
  static_assert(sizeof(Enum) == sizeof(int));
  int number = 0;
  std::memcpy(&number, &tag, sizeof number);
  return number;
}

}  // namespace foothill
