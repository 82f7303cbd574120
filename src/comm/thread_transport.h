#pragma once

#include <memory>
#include <string>

#include "comm/transport.h"

namespace foothill {

// For ranks of one process, which read each other's memory. Ranks that give the same key are peers; `local_ranks` of
// the communicator's ranks will do so. Never waits.
std::unique_ptr<Transport> JoinThreadRanks(const std::string& key, int local_ranks, const RankInfo& rank_info);

}  // namespace foothill
