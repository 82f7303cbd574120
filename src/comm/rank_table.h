#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "comm/control_message.h"

namespace foothill {

// What a JSON rank table says about the rendezvous, which rank 0 opens.
struct RankTable {
  int size = 0;
  std::optional<std::string> root_ip;  // none if all ranks are on one server
  uint16_t port = 0;
  Secret digest{};  // keeps apart jobs with different tables, and is no protection
};

RankTable ReadRankTable(const char* path);

}  // namespace foothill
