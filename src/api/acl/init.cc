#include <atomic>

#include "acl/acl.h"
#include "api/acl/acl_door.h"
#include "core/json_file.h"
#include "core/trace.h"
#include "runtime/backends.h"
#include "runtime/check/handles.h"

using namespace foothill;

namespace {

enum class Lifecycle : uint8_t { kFresh, kInitialized, kFinalized };

std::atomic<Lifecycle> lifecycle = Lifecycle::kFresh;

}  // namespace

aclError aclInit(const char* configPath) {
  bool repeated = false;
  const aclError status = AclDoor(__func__, [&] {
    if (configPath != nullptr && *configPath != '\0') CheckJsonFile(configPath, "configPath");
    DeviceBackend().KernelName(DType::kFloat16);  // a bad setting or a missing backend shows here, not later
    Tracing();
    repeated = lifecycle.exchange(Lifecycle::kInitialized) == Lifecycle::kInitialized;
  });
  // Libraries call aclInit on the off chance and ignore this code, so it is not logged.
  return repeated ? ACL_ERROR_REPEAT_INITIALIZE : status;
}

aclError aclFinalize() {
  return AclDoor(__func__, [] {
    if (lifecycle.exchange(Lifecycle::kFinalized) == Lifecycle::kFinalized) {
      Fail(Fault::kAlreadyFinalized, "called again with no aclInit in between");
    }
    check::Finalize();
  });
}

const char* aclGetRecentErrMsg() { return TakeRecentErrors(); }
