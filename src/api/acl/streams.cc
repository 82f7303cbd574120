#include "acl/acl_rt.h"
#include "api/acl/acl_door.h"
#include "runtime/capture.h"
#include "runtime/context.h"

using namespace foothill;

namespace {

aclError CreateStream(std::string_view call, aclrtStream* stream) {
  return AclDoor(call, [&] {
    aclrtStream& result = Required(stream, "stream");
    result = Context::Current()->CreateStream();
  });
}

}  // namespace

aclError aclrtCreateStream(aclrtStream* stream) { return CreateStream(__func__, stream); }

// The priority and the flags tune Ascend's scheduler, and change no result.
aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t /*priority*/, uint32_t /*flag*/) {
  return CreateStream(__func__, stream);
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return AclDoor(__func__, [&] { Context::Current()->ReleaseStream(stream)->Close(); });
}

aclError aclrtDestroyStreamForce(aclrtStream stream) {
  return AclDoor(__func__, [&] { Context::Current()->ReleaseStream(stream)->Cancel(); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return AclDoor(__func__, [&] { FindStream(stream)->Synchronize(); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeoutMs) {
  return AclDoor(__func__, [&] { FindStream(stream)->Synchronize(DeadlineIn(timeoutMs)); });
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  return AclDoor(__func__, [&] {
    aclrtStreamStatus& result = Required(status, "status");
    const auto found = FindStream(stream);
    RefuseWaitInCapture(*found);
    result = found->IsDone(found->LastTicket()) ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
  });
}
