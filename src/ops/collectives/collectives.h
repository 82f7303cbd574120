// HCCL's operations: each checks its arguments and gives a plan for one launch.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "comm/turn.h"
#include "core/problems/combine.h"
#include "ops/plan.h"

namespace foothill {

struct ElementType {
  std::string_view name;
  int64_t size;
  DType reduced_as = DType::kUndefined;
};

// `count` elements of device memory.
struct Elements {
  const void* data;
  uint64_t count;
  ElementType type;
};

// For each peer, a count and a displacement in elements.
struct ElementsByPeer {
  const void* data;
  const uint64_t* counts;
  const uint64_t* displacements;
  ElementType type;
};

struct PeerMessage {
  bool sends;
  Elements elements;
  uint32_t peer;
};

class CollectivePlanner {
 public:
  CollectivePlanner(std::string_view call, std::shared_ptr<Communicator> communicator);

  Plan AllGather(const Elements& send, void* receive) const;
  Plan Scatter(const void* send, const Elements& receive, uint32_t root) const;
  Plan Broadcast(const Elements& buffer, uint32_t root) const;
  Plan AllToAll(const Elements& send, const Elements& receive) const;
  Plan AllToAllV(const ElementsByPeer& send, const ElementsByPeer& receive) const;
  // With no root, every rank gets the result.
  Plan Reduce(const Elements& send, void* receive, ReduceOp op, std::optional<uint32_t> root) const;
  Plan ReduceScatter(const void* send, const Elements& receive, ReduceOp op) const;
  Plan Barrier() const;
  Plan SendAndReceive(std::span<const PeerMessage> messages) const;

 private:
  int CheckedRank(uint32_t rank, std::string_view name) const;
  Plan Collective(std::vector<Operand> operands, std::string arguments, std::function<void(Turn&)> move) const;

  std::string_view call_;
  std::shared_ptr<Communicator> communicator_;
  const RankInfo& rank_info_;
};

}  // namespace foothill
