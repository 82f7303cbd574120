#include "api/hccl/hccl_door.h"

namespace foothill {

int HcclStatus(Fault fault) {
  switch (fault) {
    case Fault::kNullArgument: return HCCL_E_PTR;
    case Fault::kInvalidArgument:
    case Fault::kOutOfRange:
    case Fault::kInvalidHandle:
    case Fault::kInvalidSetting:
    case Fault::kInvalidDevice:
    case Fault::kMalformedFile:
    case Fault::kRanksDisagree: return HCCL_E_PARA;
    case Fault::kUnsupported: return HCCL_E_NOT_SUPPORT;
    case Fault::kUnreadableFile: return HCCL_E_OPEN_FILE_FAILURE;
    case Fault::kOutOfMemory: return HCCL_E_MEMORY;
    case Fault::kPeerTimeout: return HCCL_E_TIMEOUT;
    case Fault::kPeerFailed: return HCCL_E_REMOTE;
    case Fault::kNetwork: return HCCL_E_NETWORK;
    case Fault::kInternal: return HCCL_E_INTERNAL;
    default: return HCCL_E_RUNTIME;
  }
}

}  // namespace foothill

const char* HcclGetErrorString(HcclResult code) {
  switch (code) {
    case HCCL_SUCCESS: return "no error";
    case HCCL_E_PARA: return "an argument is invalid, or the ranks disagree on it";
    case HCCL_E_PTR: return "a pointer is null";
    case HCCL_E_MEMORY:
    case HCCL_E_OOM: return "out of memory";
    case HCCL_E_INTERNAL: return "an internal error";
    case HCCL_E_NOT_SUPPORT: return "not supported";
    case HCCL_E_TIMEOUT: return "a rank did not answer in time";
    case HCCL_E_OPEN_FILE_FAILURE: return "a file cannot be read";
    case HCCL_E_RUNTIME: return "the device runtime refused the call";
    case HCCL_E_NETWORK: return "a connection failed";
    case HCCL_E_REMOTE: return "a rank failed or left";
    default: return "a code that Foothill never returns";
  }
}
