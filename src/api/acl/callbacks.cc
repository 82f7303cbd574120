#include "runtime/callbacks.h"

#include "acl/acl_rt.h"
#include "api/acl/acl_door.h"
#include "core/policy.h"
#include "runtime/capture.h"
#include "runtime/context.h"

using namespace foothill;

aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream) {
  return AclDoor(__func__, [&] { Subscribe(threadId, FindStream(stream)); });
}

aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream) {
  return AclDoor(__func__, [&] { Unsubscribe(threadId, FindStream(stream)); });
}

aclError aclrtLaunchCallback(aclrtCallback fn, void* userData, aclrtCallbackBlockType blockType, aclrtStream stream) {
  return AclDoor(__func__, [&, call = __func__, type = static_cast<int>(blockType)] {
    if (fn == nullptr) Fail(Fault::kNullArgument, "fn is null");
    if (type != ACL_CALLBACK_NO_BLOCK && type != ACL_CALLBACK_BLOCK) Refuse("blockType is {}, expected 0 or 1", type);
    const auto found = FindStream(stream);
    if (!HasSubscriber(found)) {
      Policy::FromSettings(call).Unportable("stream has no thread from aclrtSubscribeReport, which CANN requires");
    }
    found->Submit(HostCallTask(call, {fn, userData},
                               type == ACL_CALLBACK_BLOCK ? Caller::kSubscriberBlocking : Caller::kSubscriber));
  });
}

aclError aclrtProcessReport(int32_t timeoutMs) {
  bool expired = false;
  const aclError status = AclDoor(__func__, [&] {
    if (timeoutMs == 0) Fail(Fault::kOutOfRange, "timeout is 0, expected milliseconds above 0, or -1 for none");
    expired = !MakeDueCalls(DeadlineIn(timeoutMs));
  });
  // Subscribers call this in a loop, so an expiry is not logged.
  return expired ? ACL_ERROR_RT_WAIT_TIMEOUT : status;
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc fn, void* args) {
  return AclDoor(__func__, [&, call = __func__] {
    if (fn == nullptr) Fail(Fault::kNullArgument, "fn is null");
    const auto found = FindStream(stream);
    const Policy policy = Policy::FromSettings(call);
    if (HasSubscriber(found)) policy.Extension("stream has a subscriber, and CANN does not mix the two kinds of call");
    if (IsCapturing(*found)) policy.Unportable("stream is capturing, which CANN 8.3 forbids for a host function");
    found->Submit(HostCallTask(call, {fn, args}, Caller::kStream));
  });
}
