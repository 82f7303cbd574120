// Messages between the GPUs of separate processes, with no stop in host memory.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/export.h"
#include "core/function_ref.h"

namespace foothill {

class Queue;

// Ranks on distinct GPUs. One thread at a time may use it.
class FOOTHILL_PRIVATE GpuGroup {
 public:
  virtual ~GpuGroup() = default;
};

// Every wait calls `check` now and then. If that or anything else throws, the groups involved are aborted, and none of
// their work touches memory any more.
class FOOTHILL_PRIVATE GpuLinks {
 public:
  using GroupId = std::array<std::byte, 128>;

  struct Seat {
    GroupId id;
    int rank;
    int size;
  };

  // Those from one rank to another match in order, and must have equal sizes.
  struct Message {
    GpuGroup* group;
    int peer;
    bool sends;
    std::span<std::byte> bytes;
  };

  virtual ~GpuLinks() = default;

  // The same in every process, and different for any other GPU.
  virtual std::string NameOfGpu(int device) = 0;

  // One member makes it, and gives it to the others.
  virtual GroupId NewGroupId() = 0;
  // All at once, so that their order may differ among the ranks.
  virtual std::vector<std::unique_ptr<GpuGroup>> Join(std::span<const Seat> seats, int device,
                                                      FunctionRef<void()> check) = 0;

  // All at once, after the queue's work so far. Returns when they are done.
  virtual void Transfer(std::span<const Message> messages, Queue& queue, FunctionRef<void()> check) = 0;
};

}  // namespace foothill
