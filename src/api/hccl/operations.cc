#include <vector>

#include "api/hccl/hccl_door.h"
#include "ops/collectives/collectives.h"
#include "runtime/context.h"

using namespace foothill;

namespace {

ElementType ElementTypeOf(HcclDataType type) {
  switch (type) {
    case HCCL_DATA_TYPE_INT8: return {"INT8", 1, DType::kInt8};
    case HCCL_DATA_TYPE_INT16: return {"INT16", 2, DType::kInt16};
    case HCCL_DATA_TYPE_INT32: return {"INT32", 4, DType::kInt32};
    case HCCL_DATA_TYPE_FP16: return {"FP16", 2, DType::kFloat16};
    case HCCL_DATA_TYPE_FP32: return {"FP32", 4, DType::kFloat32};
    case HCCL_DATA_TYPE_INT64: return {"INT64", 8, DType::kInt64};
    case HCCL_DATA_TYPE_UINT64: return {"UINT64", 8};
    case HCCL_DATA_TYPE_UINT8: return {"UINT8", 1};
    case HCCL_DATA_TYPE_UINT16: return {"UINT16", 2};
    case HCCL_DATA_TYPE_UINT32: return {"UINT32", 4};
    case HCCL_DATA_TYPE_FP64: return {"FP64", 8};
    case HCCL_DATA_TYPE_BFP16: return {"BFP16", 2, DType::kBfloat16};
    case HCCL_DATA_TYPE_INT128: return {"INT128", 16};
    case HCCL_DATA_TYPE_HIF8: return {"HIF8", 1};
    case HCCL_DATA_TYPE_FP8E4M3: return {"FP8E4M3", 1};
    case HCCL_DATA_TYPE_FP8E5M2: return {"FP8E5M2", 1};
    case HCCL_DATA_TYPE_FP8E8M0: return {"FP8E8M0", 1};
    default: Refuse("dataType is {}, which is no HcclDataType", static_cast<int>(type));
  }
}

ReduceOp ReduceOpOf(HcclReduceOp op) {
  if (op > HCCL_REDUCE_MIN) Refuse("op is {}, expected SUM, PROD, MAX or MIN", static_cast<int>(op));
  return static_cast<ReduceOp>(op);
}

HcclResult Enqueue(std::string_view call, HcclComm comm, aclrtStream stream,
                   FunctionRef<Plan(const CollectivePlanner&)> plan) {
  return HcclDoor(call, [&] {
    const Plan planned = plan(CollectivePlanner(call, FindCommunicator(comm)));
    Submit(planned, nullptr, 0, *FindStream(stream));
  });
}

HcclResult EnqueueMessages(std::string_view call, const HcclSendRecvItem* items, uint32_t count, HcclComm comm,
                           aclrtStream stream) {
  return Enqueue(call, comm, stream, [&](const CollectivePlanner& planner) {
    constexpr uint32_t kMostItems = 8192;
    if (count > kMostItems) Refuse("itemNum is {}, expected at most {}", count, kMostItems);
    std::vector<PeerMessage> messages;
    for (const HcclSendRecvItem& item : std::span(&Required(items, "sendRecvInfo"), count)) {
      if (item.sendRecvType != HCCL_SEND && item.sendRecvType != HCCL_RECV) {
        Refuse("sendRecvType is {}, expected HCCL_SEND or HCCL_RECV", static_cast<int>(item.sendRecvType));
      }
      messages.push_back(
          {item.sendRecvType == HCCL_SEND, {item.buf, item.count, ElementTypeOf(item.dataType)}, item.remoteRank});
    }
    return planner.SendAndReceive(messages);
  });
}

}  // namespace

HcclResult HcclAllGather(void* sendBuf, void* recvBuf, uint64_t sendCount, HcclDataType dataType, HcclComm comm,
                         aclrtStream stream) {
  return Enqueue(__func__, comm, stream, [&](const CollectivePlanner& planner) {
    return planner.AllGather({sendBuf, sendCount, ElementTypeOf(dataType)}, recvBuf);
  });
}

HcclResult HcclScatter(void* sendBuf, void* recvBuf, uint64_t recvCount, HcclDataType dataType, uint32_t root,
                       HcclComm comm, aclrtStream stream) {
  return Enqueue(__func__, comm, stream, [&](const CollectivePlanner& planner) {
    return planner.Scatter(sendBuf, {recvBuf, recvCount, ElementTypeOf(dataType)}, root);
  });
}

HcclResult HcclBroadcast(void* buf, uint64_t count, HcclDataType dataType, uint32_t root, HcclComm comm,
                         aclrtStream stream) {
  return Enqueue(__func__, comm, stream, [&](const CollectivePlanner& planner) {
    return planner.Broadcast({buf, count, ElementTypeOf(dataType)}, root);
  });
}

HcclResult HcclAlltoAll(const void* sendBuf, uint64_t sendCount, HcclDataType sendType, const void* recvBuf,
                        uint64_t recvCount, HcclDataType recvType, HcclComm comm, aclrtStream stream) {
  return Enqueue(__func__, comm, stream, [&](const CollectivePlanner& planner) {
    return planner.AllToAll({sendBuf, sendCount, ElementTypeOf(sendType)},
                            {recvBuf, recvCount, ElementTypeOf(recvType)});
  });
}

HcclResult HcclAlltoAllV(const void* sendBuf, const void* sendCounts, const void* sdispls, HcclDataType sendType,
                         const void* recvBuf, const void* recvCounts, const void* rdispls, HcclDataType recvType,
                         HcclComm comm, aclrtStream stream) {
  const auto array = [](const void* data, std::string_view name) {
    return &Required(static_cast<const uint64_t*>(data), name);
  };
  return Enqueue(__func__, comm, stream, [&](const CollectivePlanner& planner) {
    return planner.AllToAllV(
        {sendBuf, array(sendCounts, "sendCounts"), array(sdispls, "sdispls"), ElementTypeOf(sendType)},
        {recvBuf, array(recvCounts, "recvCounts"), array(rdispls, "rdispls"), ElementTypeOf(recvType)});
  });
}

HcclResult HcclAllReduce(void* sendBuf, void* recvBuf, uint64_t count, HcclDataType dataType, HcclReduceOp op,
                         HcclComm comm, aclrtStream stream) {
  return Enqueue(__func__, comm, stream, [&](const CollectivePlanner& planner) {
    return planner.Reduce({sendBuf, count, ElementTypeOf(dataType)}, recvBuf, ReduceOpOf(op), std::nullopt);
  });
}

HcclResult HcclReduce(void* sendBuf, void* recvBuf, uint64_t count, HcclDataType dataType, HcclReduceOp op,
                      uint32_t root, HcclComm comm, aclrtStream stream) {
  return Enqueue(__func__, comm, stream, [&](const CollectivePlanner& planner) {
    return planner.Reduce({sendBuf, count, ElementTypeOf(dataType)}, recvBuf, ReduceOpOf(op), root);
  });
}

HcclResult HcclReduceScatter(void* sendBuf, void* recvBuf, uint64_t recvCount, HcclDataType dataType, HcclReduceOp op,
                             HcclComm comm, aclrtStream stream) {
  return Enqueue(__func__, comm, stream, [&](const CollectivePlanner& planner) {
    return planner.ReduceScatter(sendBuf, {recvBuf, recvCount, ElementTypeOf(dataType)}, ReduceOpOf(op));
  });
}

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
  return Enqueue(__func__, comm, stream, [](const CollectivePlanner& planner) { return planner.Barrier(); });
}

HcclResult HcclSend(void* sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank, HcclComm comm,
                    aclrtStream stream) {
  const HcclSendRecvItem item{HCCL_SEND, sendBuf, count, dataType, destRank};
  return EnqueueMessages(__func__, &item, 1, comm, stream);
}

HcclResult HcclRecv(void* recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank, HcclComm comm,
                    aclrtStream stream) {
  const HcclSendRecvItem item{HCCL_RECV, recvBuf, count, dataType, srcRank};
  return EnqueueMessages(__func__, &item, 1, comm, stream);
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem* sendRecvInfo, uint32_t itemNum, HcclComm comm, aclrtStream stream) {
  return EnqueueMessages(__func__, sendRecvInfo, itemNum, comm, stream);
}
