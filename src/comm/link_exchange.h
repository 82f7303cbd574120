#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "comm/peer_watch.h"
#include "comm/transport.h"
#include "runtime/memory.h"

namespace foothill {

// Memory for messages that cannot go straight from or to their tensors. It is kept for reuse, because fresh memory
// costs more to fault in, or to pin, than to fill.
class StagingPool {
 public:
  explicit StagingPool(const RankInfo& rank_info) : backend_(*rank_info.backend), device_(rank_info.device) {}

  // Goes back to the pool with its last reference.
  std::shared_ptr<Allocation> Take(MemoryKind kind, size_t bytes);

 private:
  void Keep(std::unique_ptr<Allocation> block);

  Backend& backend_;
  const int device_;
  std::mutex mutex_;
  std::multimap<std::pair<MemoryKind, size_t>, std::unique_ptr<Allocation>> idle_;
  size_t idle_bytes_ = 0;
};

// What the exchanges of a rank with peers in other processes share.
struct LinkedRank {
  const RankInfo& rank_info;
  const std::vector<bool>& is_local;  // by rank
  Transport& local;
  PeerWatch& watch;
  StagingPool& staging;
};

std::unique_ptr<Exchange> OpenLinkExchange(const LinkedRank& rank, Channel channel, Queue* queue);

}  // namespace foothill
