// How a kernel fails its launch. It writes the cause to pinned memory and ends as usual, so the CUDA context stays
// sound and the host never waits. A kernel that raises an alarm must still not follow the bad value.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace foothill::cuda {

struct FailureRecord;

// A kernel's argument, from FailureLog::Arm. Its texts are literals, which only the host reads.
struct Alarm {
  FailureRecord* record;
  uint64_t launch;
  std::string_view message;  // for fmt: {0} to {3} are the numbers given to Raise, and {name} is `name`
  std::string_view name;
};

struct FailureRecord {
  int claimed;  // by the first thread to fail
  int written;
  Alarm alarm;
  std::array<int64_t, 4> numbers;
};

}  // namespace foothill::cuda
