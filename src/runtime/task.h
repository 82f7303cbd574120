#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/backend.h"
#include "core/function_ref.h"
#include "core/tensor_view.h"
#include "runtime/memory.h"

namespace foothill {

class Stream;

inline constexpr std::string_view kWorkspaceName = "workspace";

// Where an argument must lie.
enum class Place : uint8_t { kDevice, kDeviceOrPinned, kAny };

// Memory that a task touches. Names are string literals.
struct Access {
  std::string_view argument;
  TensorView view;
  bool writes = false;

  // For checked mode.
  Place place = Place::kDevice;
  const void* base = nullptr;                     // the address that the program gave, if an offset was added to it
  std::optional<TensorView> part = std::nullopt;  // if the task uses no more than this of the view
  bool updates = false;                           // it reads what it writes

  const TensorView& touched() const { return part ? *part : view; }
};

// What checked mode asks of a task's accesses.
enum class Rules : uint8_t {
  kCopy,                 // it may move bytes that nothing has written
  kOperator,             // no output overlaps another argument
  kElementwiseOperator,  // the same, but the output may be exactly an input
  kInPlaceOperator,      // an output may be an input, and planning has refused other overlaps
};

// Runs on the stream's thread. It may block, provided that it wakes when `stop` is set.
using TaskBody = std::function<void(Queue& queue, const std::stop_token& stop)>;

// Another stream's task, by its ticket.
using AwaitedTask = std::pair<std::shared_ptr<const Stream>, uint64_t>;

// One step of a stream.
struct Task {
  std::string_view call;
  // Checked mode, the trace and a capture read these. Without any of them, a task may fill `blocks` instead.
  std::vector<Access> accesses;
  TaskBody run;

  Rules rules = Rules::kCopy;
  std::optional<AwaitedTask> awaits = std::nullopt;
  HeldBlocks blocks = {};

  // A collective, which ends only if other ranks take part, has this in place of `run`. It is called once per launch,
  // on the caller's thread, and gives that launch's body.
  std::function<TaskBody()> take_turn = nullptr;
  // A graph has these in place of `run`. None is a collective, or awaits anything.
  std::shared_ptr<const std::vector<Task>> steps = nullptr;

  bool may_linger = false;  // nobody can tell when `run` is destroyed
};

// Runs `work` on the queue. When tracing, that makes a span with the call's name and its arguments' shapes.
void RunTraced(std::string_view call, const std::vector<Access>& accesses, Queue& queue,
               FunctionRef<void(Queue&)> work);

}  // namespace foothill
