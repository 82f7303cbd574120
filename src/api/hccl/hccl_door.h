#pragma once

#include <memory>

#include "api/door.h"
#include "comm/communicator.h"
#include "hccl/hccl.h"
#include "runtime/handle_table.h"

namespace foothill {

int HcclStatus(Fault fault);

inline HcclResult HcclDoor(std::string_view call, FunctionRef<void()> body) noexcept {
  return static_cast<HcclResult>(Door(call, HcclStatus, body));
}

inline std::shared_ptr<Communicator> FindCommunicator(HcclComm comm) {
  return HandleTable<Communicator>::Get().Find(comm, "comm");
}

}  // namespace foothill
