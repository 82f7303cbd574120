#pragma once

#include <string_view>

#include "core/error.h"

namespace foothill {

// An optional shared library that lies beside libfoothill.so.
struct ModuleRequest {
  const char* file;
  const char* entry;
  std::string_view title;
  std::string_view built_with;  // what the build must find to make it
  Fault fault;                  // if it cannot be loaded
  int dlopen_flags = 0;
};

// The address of the entry. The module stays loaded.
void* LoadModule(const ModuleRequest& request);

}  // namespace foothill
