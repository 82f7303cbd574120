#include "api/acl/acl_door.h"

namespace foothill {

int AclStatus(Fault fault) {
  switch (fault) {
    case Fault::kNullArgument:
    case Fault::kInvalidArgument:
    case Fault::kInvalidSetting: return ACL_ERROR_INVALID_PARAM;
    case Fault::kRanksDisagree:
    case Fault::kOutOfRange: return ACL_ERROR_RT_PARAM_INVALID;
    case Fault::kUnsupported: return ACL_ERROR_RT_FEATURE_NOT_SUPPORT;
    case Fault::kInvalidHandle: return ACL_ERROR_RT_INVALID_HANDLE;
    case Fault::kUnreadableFile: return ACL_ERROR_INVALID_FILE;
    case Fault::kMalformedFile: return ACL_ERROR_PARSE_FILE;
    case Fault::kAlreadyFinalized: return ACL_ERROR_REPEAT_FINALIZE;
    case Fault::kNoDevice: return ACL_ERROR_RT_NO_DEVICE;
    case Fault::kInvalidDevice: return ACL_ERROR_RT_INVALID_DEVICEID;
    case Fault::kNoContext: return ACL_ERROR_RT_CONTEXT_NULL;
    case Fault::kForeignStream: return ACL_ERROR_RT_STREAM_CONTEXT;
    case Fault::kEventPending: return ACL_ERROR_RT_EVENT_NOT_COMPLETE;
    case Fault::kEventUntimed: return ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID;
    case Fault::kStreamTimeout: return ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
    case Fault::kEventTimeout: return ACL_ERROR_RT_EVENT_SYNC_TIMEOUT;
    case Fault::kOutOfMemory: return ACL_ERROR_RT_MEMORY_ALLOCATION;
    case Fault::kInvalidFree: return ACL_ERROR_RT_MEMORY_FREE;
    case Fault::kKernelFailed: return ACL_ERROR_RT_AICORE_EXCEPTION;
    case Fault::kPeerTimeout: return ACL_ERROR_RT_TASK_TIMEOUT;
    default: return ACL_ERROR_RT_INTERNAL_ERROR;
  }
}

Deadline DeadlineIn(int32_t timeout_ms) {
  if (timeout_ms < -1) Fail(Fault::kOutOfRange, "timeout is {}, expected milliseconds or -1 for none", timeout_ms);
  if (timeout_ms == -1) return std::nullopt;
  return Clock::now() + std::chrono::milliseconds(timeout_ms);
}

}  // namespace foothill
