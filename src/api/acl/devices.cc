#include "runtime/devices.h"

#include "acl/acl_rt.h"
#include "api/acl/acl_door.h"
#include "core/policy.h"
#include "core/settings.h"
#include "runtime/context.h"
#include "runtime/handle_table.h"

using namespace foothill;

namespace {

// Virtual devices always reach each other's memory, so there is only the request to check.
void CheckPeer(int device, int peer) {
  CheckDevice(peer, "peerDeviceId");
  if (peer == device) Refuse("peerDeviceId is {}, expected a device other than that one", peer);
}

}  // namespace

const char* aclrtGetSocName() {
  const char* name = "Ascend910_9391";
  AclDoor(__func__, [&] {
    if (const auto& soc = GetSettings().soc) name = soc->c_str();
  });
  return name;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return AclDoor(__func__, [&] { Required(count, "count") = GetSettings().devices; });
}

aclError aclrtGetRunMode(aclrtRunMode* runMode) {
  return AclDoor(__func__, [&] { Required(runMode, "runMode") = ACL_HOST; });
}

aclError aclrtSetDevice(int32_t deviceId) {
  return AclDoor(__func__, [&] { SetDevice(deviceId); });
}

aclError aclrtGetDevice(int32_t* deviceId) {
  return AclDoor(__func__, [&] {
    int32_t& result = Required(deviceId, "deviceId");
    result = Context::Current()->device();
  });
}

aclError aclrtResetDevice(int32_t deviceId) {
  return AclDoor(__func__, [&] { ResetDevice(deviceId, /*force=*/false); });
}

aclError aclrtResetDeviceForce(int32_t deviceId) {
  return AclDoor(__func__, [&] { ResetDevice(deviceId, /*force=*/true); });
}

aclError aclrtSynchronizeDevice() {
  return AclDoor(__func__, [] { SynchronizeDevice(Context::Current()->device(), {}); });
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeoutMs) {
  return AclDoor(__func__, [&] { SynchronizeDevice(Context::Current()->device(), DeadlineIn(timeoutMs)); });
}

aclError aclrtDeviceCanAccessPeer(int32_t* canAccessPeer, int32_t deviceId, int32_t peerDeviceId) {
  return AclDoor(__func__, [&] {
    int32_t& result = Required(canAccessPeer, "canAccessPeer");
    CheckDevice(deviceId, "deviceId");
    CheckPeer(deviceId, peerDeviceId);
    result = 1;
  });
}

aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags) {
  return AclDoor(__func__, [&, call = __func__] {
    if (flags != 0) Refuse("flags is {}, expected 0", flags);
    CheckDevice(peerDeviceId, "peerDeviceId");
    // llama.cpp does this before a copy between devices.
    if (peerDeviceId == Context::Current()->device()) {
      Policy::FromSettings(call).Unportable("peerDeviceId is the current device, which CANN documents as an error");
    }
  });
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId) {
  return AclDoor(__func__, [&] { CheckPeer(Context::Current()->device(), peerDeviceId); });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return AclDoor(__func__, [&] {
    aclrtContext& result = Required(context, "context");
    CheckDevice(deviceId, "deviceId");
    const auto created = Context::Create(deviceId, /*is_default=*/false);
    created->MakeCurrent();
    result = created->handle();
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return AclDoor(__func__, [&] {
    const auto found = HandleTable<Context>::Get().Find(context, "context");
    if (found->is_default()) Fail(Fault::kOutOfRange, "context is a default one, which only aclrtResetDevice frees");
    found->Destroy();
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return AclDoor(__func__, [&] { HandleTable<Context>::Get().Find(context, "context")->MakeCurrent(); });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return AclDoor(__func__, [&] {
    aclrtContext& result = Required(context, "context");
    result = Context::Current()->handle();
  });
}
