#include "api/aclnn/aclnn_door.h"

#include "core/json_file.h"
#include "runtime/backends.h"

namespace foothill {

int AclnnStatus(Fault fault) {
  switch (fault) {
    case Fault::kNullArgument: return ACLNN_ERR_PARAM_NULLPTR;
    case Fault::kInvalidArgument:
    case Fault::kOutOfRange:
    case Fault::kInvalidHandle:
    case Fault::kUnreadableFile:
    case Fault::kMalformedFile: return ACLNN_ERR_PARAM_INVALID;
    case Fault::kNullExecutor: return ACLNN_ERR_INNER_NULLPTR;
    case Fault::kInternal: return ACLNN_ERR_INNER;
    default: return ACLNN_ERR_RUNTIME_ERROR;
  }
}

}  // namespace foothill

using namespace foothill;

aclnnStatus aclnnInit(const char* configPath) {
  return AclnnDoor(__func__, [&] {
    if (configPath != nullptr && *configPath != '\0') CheckJsonFile(configPath, "configPath");
    DeviceBackend();
  });
}

// Operators keep nothing between calls, so there is nothing to release.
aclnnStatus aclnnFinalize() {
  return AclnnDoor(__func__, [] {});
}
