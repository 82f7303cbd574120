#include "ops/collectives/collectives.h"

#include <algorithm>
#include <array>
#include <utility>

#include "comm/collectives.h"

namespace foothill {
namespace {

// `times` runs of the elements, from `displacement` on.
Buffer CheckedBuffer(const Elements& elements, std::string_view name, int times = 1, uint64_t displacement = 0) {
  const uint64_t most = kLargestTensor / elements.type.size / times;
  if (elements.count == 0) return {};
  if (elements.count > most || displacement > most) {
    Refuse("{} would hold {} elements of {} from element {} on, expected at most 2^48 bytes", name, elements.count,
           elements.type.name, displacement);
  }
  if (elements.data == nullptr) Fail(Fault::kNullArgument, "{} is null", name);
  auto* data = static_cast<std::byte*>(const_cast<void*>(elements.data));
  return {data + displacement * elements.type.size, elements.count * elements.type.size * times};
}

Operand BufferOperand(std::string_view name, Buffer buffer, bool writes, DType type = DType::kUint8) {
  return {name, TensorView::Contiguous(buffer.data(), type, {std::ssize(buffer) / SizeOf(type)}),
          writes ? Usage::kWrite : Usage::kRead};
}

std::string Describe(const Elements& elements) { return fmt::format("{} x {}", elements.count, elements.type.name); }

std::string Describe(const Elements& elements, ReduceOp op) {
  constexpr std::array kNames = {"SUM", "PROD", "MAX", "MIN"};
  return fmt::format("{} of {}", kNames[static_cast<size_t>(op)], Describe(elements));
}

Reduction CheckedReduction(const ElementType& type, ReduceOp op) {
  if (type.reduced_as == DType::kUndefined) {
    Fail(Fault::kUnsupported, "dataType is {}, but reductions take INT8, INT16, INT32, INT64, FP16, FP32 or BFP16",
         type.name);
  }
  if (op == ReduceOp::kProduct && (type.reduced_as == DType::kInt16 || type.reduced_as == DType::kBfloat16)) {
    Fail(Fault::kUnsupported, "op is PROD, which does not take {}", type.name);
  }
  return {type.reduced_as, op};
}

void CheckApart(std::span<const Buffer> sends, std::span<const Buffer> receives) {
  for (size_t index = 0; index < receives.size(); ++index) {
    const auto overlaps = [&](Buffer other) { return Overlap(receives[index], other); };
    if (std::ranges::any_of(sends, overlaps)) Refuse("what is received overlaps what is sent");
    if (std::ranges::any_of(receives.first(index), overlaps)) Refuse("two parts that are received overlap");
  }
}

}  // namespace

CollectivePlanner::CollectivePlanner(std::string_view call, std::shared_ptr<Communicator> communicator)
    : call_(call), communicator_(std::move(communicator)), rank_info_(communicator_->rank_info()) {}

int CollectivePlanner::CheckedRank(uint32_t rank, std::string_view name) const {
  if (std::cmp_greater_equal(rank, rank_info_.size))
    Refuse("{} is {}, expected 0 to {}", name, rank, rank_info_.size - 1);
  return static_cast<int>(rank);
}

Plan CollectivePlanner::Collective(std::vector<Operand> operands, std::string arguments,
                                   std::function<void(Turn&)> move) const {
  Plan plan{.call = call_, .operands = std::move(operands), .device = rank_info_.device};
  plan.rules = Rules::kInPlaceOperator;
  plan.take_turn = [communicator = communicator_, header = fmt::format("{}({})", call_, arguments),
                    move = std::move(move)]() -> Work {
    return [turn = std::make_shared<Turn>(communicator), header, move](const Launch& launch) {
      Turn::Run({turn.get()}, launch.queue, launch.stop, [&] {
        turn->Begin();
        turn->Announce(header);
        turn->AwaitAgreement();
        move(*turn);
      });
    };
  };
  return plan;
}

Plan CollectivePlanner::AllGather(const Elements& send, void* receive) const {
  const Buffer own = CheckedBuffer(send, "sendBuf");
  const Buffer all = CheckedBuffer({receive, send.count, send.type}, "recvBuf", rank_info_.size);
  return Collective({BufferOperand("sendBuf", own, false), BufferOperand("recvBuf", all, true)}, Describe(send),
                    [=](Turn& turn) { foothill::AllGather(turn, own, all); });
}

Plan CollectivePlanner::Scatter(const void* send, const Elements& receive, uint32_t root) const {
  const int from = CheckedRank(root, "root");
  const Buffer own = CheckedBuffer(receive, "recvBuf");
  const Buffer all =
      CheckedBuffer({send, from == rank_info_.rank ? receive.count : 0, receive.type}, "sendBuf", rank_info_.size);
  return Collective({BufferOperand("sendBuf", all, false), BufferOperand("recvBuf", own, true)},
                    fmt::format("{}, root {}", Describe(receive), root),
                    [=](Turn& turn) { foothill::Scatter(turn, all, own, from); });
}

Plan CollectivePlanner::Broadcast(const Elements& buffer, uint32_t root) const {
  const int from = CheckedRank(root, "root");
  const Buffer bytes = CheckedBuffer(buffer, "buf");
  return Collective({BufferOperand("buf", bytes, from != rank_info_.rank)},
                    fmt::format("{}, root {}", Describe(buffer), root),
                    [=](Turn& turn) { foothill::Broadcast(turn, bytes, from); });
}

Plan CollectivePlanner::AllToAll(const Elements& send, const Elements& receive) const {
  if (send.count != receive.count || send.type.name != receive.type.name) {
    Refuse("each peer is sent {}, and {} is received from it: expected the same", Describe(send), Describe(receive));
  }
  const Buffer from = CheckedBuffer(send, "sendBuf", rank_info_.size);
  const Buffer to = CheckedBuffer(receive, "recvBuf", rank_info_.size);
  CheckApart({&from, 1}, {&to, 1});
  const size_t bytes = from.size() / rank_info_.size;
  std::vector<Buffer> sends;
  std::vector<Buffer> receives;
  for (int peer = 0; peer < rank_info_.size; ++peer) {
    sends.push_back(from.subspan(peer * bytes, bytes));
    receives.push_back(to.subspan(peer * bytes, bytes));
  }
  return Collective({BufferOperand("sendBuf", from, false), BufferOperand("recvBuf", to, true)}, Describe(send),
                    [=](Turn& turn) { foothill::AllToAll(turn, sends, receives); });
}

Plan CollectivePlanner::AllToAllV(const ElementsByPeer& send, const ElementsByPeer& receive) const {
  std::vector<Operand> operands;
  const auto parts_of = [&](const ElementsByPeer& side, std::string_view name, bool writes) {
    std::vector<Buffer> parts;
    for (int peer = 0; peer < rank_info_.size; ++peer) {
      parts.push_back(CheckedBuffer({side.data, side.counts[peer], side.type}, name, 1, side.displacements[peer]));
      if (!parts.back().empty()) operands.push_back(BufferOperand(name, parts.back(), writes));
    }
    return parts;
  };
  const std::vector<Buffer> sends = parts_of(send, "sendBuf", false);
  const std::vector<Buffer> receives = parts_of(receive, "recvBuf", true);
  CheckApart(sends, receives);
  const auto describe = [](const ElementType& type, Buffer part, int from, int to) {
    return fmt::format("{} x {} from rank {} to rank {}", part.size() / type.size, type.name, from, to);
  };
  const int self = rank_info_.rank;
  const std::string sent = describe(send.type, sends[self], self, self);
  const std::string received = describe(receive.type, receives[self], self, self);
  if (sent != received) Refuse("this rank sends {}, but receives {}", sent, received);

  const auto move = [=, send_type = send.type, receive_type = receive.type](Turn& turn) {
    turn.ForEachPeer([&](int peer) {
      turn.Expect(peer, Channel::kHeader, describe(receive_type, receives[peer], peer, self));
      turn.Tell(peer, Channel::kHeader, describe(send_type, sends[peer], self, peer));
    });
    turn.AwaitAgreement();
    turn.Announce("counts agreed");  // so that a quarrel of two ranks stops them all
    turn.AwaitAgreement();
    foothill::AllToAll(turn, sends, receives);
  };
  return Collective(std::move(operands), "", move);
}

Plan CollectivePlanner::Reduce(const Elements& send, void* receive, ReduceOp op, std::optional<uint32_t> root) const {
  const std::optional<int> to = root ? std::optional(CheckedRank(*root, "root")) : std::nullopt;
  const Buffer input = CheckedBuffer(send, "sendBuf");
  const Buffer output =
      CheckedBuffer({receive, to.value_or(rank_info_.rank) == rank_info_.rank ? send.count : 0, send.type}, "recvBuf");
  const Reduction reduction = CheckedReduction(send.type, op);
  if (Overlap(input, output) && input.data() != output.data()) {
    Refuse("recvBuf overlaps sendBuf, expected the same address or no overlap");
  }
  return Collective(
      {BufferOperand("sendBuf", input, false, reduction.type), BufferOperand("recvBuf", output, true, reduction.type)},
      Describe(send, op) + (root ? fmt::format(", root {}", *root) : ""),
      [=](Turn& turn) { AllReduce(turn, input, output, reduction, to); });
}

Plan CollectivePlanner::ReduceScatter(const void* send, const Elements& receive, ReduceOp op) const {
  const Buffer all = CheckedBuffer({send, receive.count, receive.type}, "sendBuf", rank_info_.size);
  const Buffer own = CheckedBuffer(receive, "recvBuf");
  const Reduction reduction = CheckedReduction(receive.type, op);
  if (Overlap(all, own) && (own.data() - all.data()) % std::ssize(own) != 0) {
    Refuse("recvBuf overlaps sendBuf, expected one rank's part of it or no overlap");
  }
  return Collective(
      {BufferOperand("sendBuf", all, false, reduction.type), BufferOperand("recvBuf", own, true, reduction.type)},
      Describe(receive, op), [=](Turn& turn) { foothill::ReduceScatter(turn, all, own, reduction); });
}

Plan CollectivePlanner::Barrier() const {
  return Collective({}, "", [](Turn& /*turn*/) {});
}

Plan CollectivePlanner::SendAndReceive(std::span<const PeerMessage> messages) const {
  struct Transfer {
    bool sends;
    int peer;
    Buffer buffer;
    std::string header;
  };
  Plan plan{.call = call_, .operands = {}, .device = rank_info_.device};
  std::vector<Transfer> transfers;
  std::array<std::vector<int>, 2> peers;  // indexed by `sends`, like the buffers
  std::array<std::vector<Buffer>, 2> buffers;
  for (const auto& [sends, elements, rank] : messages) {
    const int peer = CheckedRank(rank, sends ? "the destination rank" : "the source rank");
    const std::string_view name = sends ? "sendBuf" : "recvBuf";
    const Buffer buffer = CheckedBuffer(elements, name);
    transfers.push_back({sends, peer, buffer,
                         fmt::format("{} from rank {} to rank {}", Describe(elements), sends ? rank_info_.rank : peer,
                                     sends ? peer : rank_info_.rank)});
    peers[sends ? 1 : 0].push_back(peer);
    buffers[sends ? 1 : 0].push_back(buffer);
    plan.operands.push_back(BufferOperand(name, buffer, !sends));
  }
  CheckApart(buffers[1], buffers[0]);
  if (std::ranges::count(peers[0], rank_info_.rank) != std::ranges::count(peers[1], rank_info_.rank)) {
    Refuse("the peer is this rank, {}, which needs the send and its receive in one HcclBatchSendRecv", rank_info_.rank);
  }

  // The data is posted before the headers are in, so that no pair of ranks waits for a third.
  const auto move = [transfers](Turn& turn) {
    turn.Begin();
    Exchange& data = turn.Open();
    for (const auto& [sends, peer, buffer, header] : transfers) {
      turn.Expect(peer, sends ? Channel::kReply : Channel::kHeader, header);
      turn.Tell(peer, sends ? Channel::kHeader : Channel::kReply, header);
      if (buffer.empty()) continue;
      const TensorView view = TensorView::Bytes(buffer.data(), buffer.size());
      sends ? data.Send(peer, view) : data.Receive(peer, view);
    }
    turn.AwaitAgreement();
    data.AwaitAll();
  };
  plan.take_turn = [communicator = communicator_, peers, move]() -> Work {
    return [turn = std::make_shared<Turn>(communicator, peers[1], peers[0]), move](const Launch& launch) {
      Turn::Run({turn.get()}, launch.queue, launch.stop, [&] { move(*turn); });
    };
  };
  return plan;
}

}  // namespace foothill
