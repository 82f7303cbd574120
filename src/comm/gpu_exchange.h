// Tensors between ranks that each have a process and a GPU of their own.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "backend/gpu_links.h"
#include "comm/link_exchange.h"

namespace foothill {

// What a rank tells the others when they meet: its GPU, or nothing if it cannot send from there.
std::string LinkedGpuOf(const RankInfo& rank_info);

// Whether those answers, and the processes, all differ.
bool HaveGpusOfTheirOwn(std::span<const ControlMessage> members);

// A group runs its transfers in order. Collectives, which all ranks call in one order, share one. Messages between
// peers may pass each other, so each direction of each pair has its own, from its first use.
class GpuRank {
 public:
  // Waits for all ranks.
  explicit GpuRank(const LinkedRank& rank);

  // Its messages go when it is first awaited, and the host then waits for them all.
  std::unique_ptr<Exchange> Open(Queue& queue, Scope scope);

 private:
  class GpuExchange;

  // Throws the communicator's failure, or fails it at the deadline.
  void CheckAlive(Deadline deadline, int peer) const;
  // Turns keep two threads from using one pair's direction at once.
  std::unique_ptr<GpuGroup>& PairOf(int peer, bool sends) { return pairs_[peer][sends ? 1 : 0]; }
  void JoinPairs(std::span<const GpuLinks::Message> messages, Deadline deadline);

  const LinkedRank rank_;
  GpuLinks& links_;
  std::unique_ptr<GpuGroup> everyone_;
  std::vector<std::array<std::unique_ptr<GpuGroup>, 2>> pairs_;
};

}  // namespace foothill
