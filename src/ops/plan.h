// What an operator's validation produces, and how it reaches a stream.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "core/export.h"
#include "core/scalar_value.h"
#include "core/tensor_view.h"
#include "runtime/task.h"

namespace foothill {

class Stream;

enum class Usage : uint8_t { kRead, kWrite, kUpdate };

// A tensor parameter, or a member of a list of them. Its place in the plan is its slot.
struct Operand {
  std::string_view name;
  TensorView view;
  Usage usage = Usage::kRead;

  // For checked mode.
  int64_t offset = 0;                             // in elements, from the address that the program gave
  std::optional<TensorView> part = std::nullopt;  // into the slot, if the work uses no more than this of the view

  bool may_be_misaligned = false;
};

// A scalar parameter. Its value is part of the problem, so it has no slot.
struct ScalarOperand {
  std::string_view name;
  ScalarValue value;
};

// What a collective's work is given when its turn comes.
struct Launch {
  Queue& queue;
  Addresses addresses;
  const std::stop_token& stop;

  // A view into a slot, or an optional one, at this launch's address.
  template <class View>
  View Bound(View view) const {
    Binder{addresses.operands}(view);
    return view;
  }
};

using Work = std::function<void(const Launch&)>;

// Shapes are fixed. Addresses are not: a caller may change those of the operands between runs.
struct Plan {
  std::string_view call;
  std::vector<Operand> operands;
  std::vector<std::shared_ptr<const Kernel>> kernels = {};  // run in order, and share the workspace
  size_t workspace_bytes = 0;

  // A collective has this in place of kernels. Called once per launch, on the caller's thread, it takes the next turn
  // on the communicators and returns that launch's work.
  std::function<Work()> take_turn = nullptr;
  const char* collective_kernel = "";        // for the log
  std::optional<int> device = std::nullopt;  // the only one whose streams may run the plan

  Rules rules = Rules::kOperator;
  std::vector<ScalarOperand> scalars = {};  // for the log

  // The start of the workspace, through which kernels pass data on. It has the slot after the operands'.
  static constexpr size_t kScratchAlignment = 256;
  size_t scratch_bytes = 0;  // with room to align it
};

// Queues the plan with its present addresses.
void Submit(const Plan& plan, void* workspace, size_t workspace_bytes, Stream& stream);

// Hands the plan to a queue from the calling thread.
FOOTHILL_PRIVATE void Run(const Plan& plan, void* workspace, Queue& queue, const std::stop_token& stop = {});

}  // namespace foothill
