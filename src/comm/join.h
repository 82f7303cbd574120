// Communicators whose ranks may be threads, processes or hosts. Joining waits for all ranks.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "comm/communicator.h"

namespace foothill {

// Opens a rendezvous in this process, for one communicator. The bytes say where it is, and hold its secret.
FOOTHILL_PRIVATE std::vector<std::byte> CreateRootInfo();

// An empty name gives a new one, which all ranks share. Bytes after the root info are ignored. `stop` ends the wait
// at the rendezvous, for the other ranks too.
FOOTHILL_PRIVATE std::shared_ptr<Communicator> JoinByRootInfo(std::span<const std::byte> root_info, RankInfo rank_info,
                                                              const std::stop_token& stop = {});

std::shared_ptr<Communicator> JoinByRankTable(const char* path, uint32_t rank, Backend& backend, int device,
                                              std::string name);

}  // namespace foothill
