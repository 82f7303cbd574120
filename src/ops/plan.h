// What an operator's validation produces, and how it reaches a stream.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "core/export.h"
#include "core/tensor_view.h"

namespace foothill {

class Stream;

// A tensor parameter. An optional one that was left out keeps its place, with no view.
struct Operand {
  std::string_view name;
  std::optional<TensorView> view;
  bool writes = false;

  // For checked mode.
  int64_t offset = 0;                                           // in elements, from the address that the program gave
  std::function<TensorView(const TensorView&)> part = nullptr;  // if the work uses no more than this of the view
};

// What a plan's work is given when its turn comes.
struct Launch {
  Queue& queue;
  const std::vector<Operand>& operands;
  std::byte* workspace;
  const std::stop_token& stop;
  mutable const char* kernel = nullptr;  // set by work that knows better than its plan

  // Null for an operand that was left out.
  std::byte* Data(size_t operand) const {
    const auto& view = operands[operand].view;
    return view ? view->data : nullptr;
  }
};

using Work = std::function<void(const Launch&)>;

// Shapes are fixed. Addresses are not: the work takes them from the Launch, so a caller may change them between runs.
struct Plan {
  std::string_view call;
  std::vector<Operand> operands;  // the inputs and then the outputs, in the operator's order
  const char* kernel = "";
  size_t workspace_bytes = 0;
  Work work;  // none if there is nothing to do

  // A collective has this in place of `work`. Called once per launch, on the caller's thread, it takes the next turn
  // on the communicators and returns that launch's work.
  std::function<Work()> take_turn;
  std::optional<int> device;  // the only one whose streams may run the plan
  bool in_place = false;      // an output may be an input, and planning has refused other overlaps
};

// Queues the plan with its present addresses.
void Submit(const Plan& plan, void* workspace, size_t workspace_bytes, Stream& stream);

// Hands the plan to a queue from the calling thread.
FOOTHILL_PRIVATE void Run(const Plan& plan, void* workspace, Queue& queue, const std::stop_token& stop = {});

}  // namespace foothill
