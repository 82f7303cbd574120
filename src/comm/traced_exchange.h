#pragma once

#include <memory>

#include "comm/transport.h"

namespace foothill {

// Shows each wait on the thread's track, and beside it the time from the first receive's posting until all are known
// to be in. Kernels that run during that time overlap the transfer.
std::unique_ptr<Exchange> TraceExchange(std::unique_ptr<Exchange> exchange, const RankInfo& rank_info, Channel channel);

}  // namespace foothill
