#include "api/atb/atb_door.h"

#include <algorithm>

#include "ops/atb_refusal.h"

namespace foothill {
namespace {

int AtbStatus(Fault fault) {
  switch (fault) {
    case Fault::kNullArgument:
    case Fault::kInvalidArgument:
    case Fault::kOutOfRange:
    case Fault::kInvalidHandle:
    case Fault::kInvalidSetting: return atb::ERROR_INVALID_PARAM;
    case Fault::kOutOfMemory: return atb::ERROR_OUT_OF_HOST_MEMORY;
    case Fault::kInternal: return atb::ERROR_INTERNAL_ERROR;
    default: return atb::ERROR_RT_FAIL;
  }
}

}  // namespace

atb::Status AtbDoor(std::string_view call, FunctionRef<void()> body) noexcept {
  std::optional<atb::Status> own_status;
  const int status = Door(call, AtbStatus, [&] {
    try {
      body();
    } catch (const AtbRefusal& refusal) {
      own_status = refusal.status();
      throw;
    }
  });
  return own_status.value_or(status);
}

void CheckReservedBytes(std::span<const uint8_t> bytes, std::string_view name) {
  if (std::ranges::max(bytes) != 0) Refuse("{} has a byte that is not 0", name);
}

}  // namespace foothill
