#pragma once

#include <memory>

#include "comm/rendezvous.h"
#include "comm/transport.h"

namespace foothill {

// Connects ranks that have met: through memory within a process, and through Gloo between processes.
std::unique_ptr<Transport> ConnectRanks(Meeting meeting, const RankInfo& rank_info);

}  // namespace foothill
