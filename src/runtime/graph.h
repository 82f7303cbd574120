#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/task.h"

namespace foothill {

// The tasks of a capture, in the order of their calls. Every event of the capture agrees with that order, so one
// stream can run them all.
class Graph {
 public:
  static constexpr std::string_view kKind = "aclmdlRI";
  static constexpr std::string_view kLeakName = "graph";

  // Keeps the tasks' allocations for good. Mappings may change between launches, so each launch holds those that it
  // finds.
  Graph(int device, std::vector<Task> tasks);

  // The launch outlives the graph if it must.
  void Launch(Stream& stream) const;

 private:
  int device_;
  std::vector<Task> parts_;                   // the collectives, and the runs of tasks between them
  std::vector<std::span<std::byte>> mapped_;  // what the tasks touch of virtual memory, in order and apart
};

}  // namespace foothill
