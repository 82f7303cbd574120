#include "api/acl/acl_door.h"
#include "foothill/foothill.h"
#include "runtime/backends.h"

using namespace foothill;

const char* foothillGetVersion() { return FOOTHILL_VERSION; }

const char* foothillGetKernelName(aclDataType dataType) {
  const char* name = nullptr;
  AclDoor(__func__, [&, type = static_cast<DType>(dataType)] { name = DeviceBackend().KernelName(type); });
  return name;
}
