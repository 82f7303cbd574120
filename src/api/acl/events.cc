#include "acl/acl_rt.h"
#include "api/acl/acl_door.h"
#include "runtime/context.h"
#include "runtime/event.h"
#include "runtime/handle_table.h"

using namespace foothill;

namespace {

enum class EventCreator : uint8_t { kPlain, kWithFlag, kExWithFlag };

aclError CreateEvent(std::string_view call, aclrtEvent* event, uint32_t flag, EventCreator creator) {
  return AclDoor(call, [&] {
    aclrtEvent& result = Required(event, "event");
    Context::Current();
    if ((flag & ACL_EVENT_IPC) != 0) Fail(Fault::kUnsupported, "flag has ACL_EVENT_IPC, which is not implemented");
    const bool sync = (flag & ACL_EVENT_SYNC) != 0;
    result = HandleTable<Event>::Get().Add(std::make_shared<Event>(Event::Abilities{
        .holds_streams = sync,
        .timed = (flag & ACL_EVENT_TIME_LINE) != 0,
        .resettable = sync && creator == EventCreator::kWithFlag,
        .complete_when_unrecorded = creator == EventCreator::kExWithFlag,
        .reports_waits = creator != EventCreator::kExWithFlag,
        .capturable = (flag & ACL_EVENT_EXTERNAL) == 0,
    }));
  });
}

std::shared_ptr<Event> FindEvent(aclrtEvent event, std::string_view name = "event") {
  return HandleTable<Event>::Get().Find(event, name);
}

}  // namespace

aclError aclrtCreateEvent(aclrtEvent* event) {
  return CreateEvent(__func__, event, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE, EventCreator::kPlain);
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) {
  return CreateEvent(__func__, event, flag, EventCreator::kWithFlag);
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) {
  return CreateEvent(__func__, event, flag, EventCreator::kExWithFlag);
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return AclDoor(__func__, [&] { HandleTable<Event>::Get().Remove(event, "event"); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return AclDoor(__func__, [&] { FindEvent(event)->Record(FindStream(stream)); });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return AclDoor(__func__, [&] {
    const auto found = FindEvent(event);
    FindStream(stream);  // earlier waits keep their own mark, so the reset need not queue behind them
    found->Reset();
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return AclDoor(__func__, [&] { FindEvent(event)->Hold(FindStream(stream)); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return AclDoor(__func__, [&] {
    aclrtEventRecordedStatus& result = Required(status, "status");
    result = FindEvent(event)->IsComplete() ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus* status) {
  return AclDoor(__func__, [&] {
    aclrtEventWaitStatus& result = Required(status, "status");
    result = FindEvent(event)->HaveWaitsPassed() ? ACL_EVENT_WAIT_STATUS_COMPLETE : ACL_EVENT_WAIT_STATUS_NOT_READY;
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return AclDoor(__func__, [&] { FindEvent(event)->Synchronize({}); });
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeoutMs) {
  return AclDoor(__func__, [&] { FindEvent(event)->Synchronize(DeadlineIn(timeoutMs)); });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent) {
  return AclDoor(__func__, [&] {
    float& result = Required(ms, "ms");
    result = Event::Elapsed(*FindEvent(startEvent, "startEvent"), *FindEvent(endEvent, "endEvent")).count();
  });
}
