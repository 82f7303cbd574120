#include "ops/plan.h"

#include <string>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/settings.h"
#include "runtime/check/call_site.h"
#include "runtime/stream.h"

namespace foothill {
namespace {

void CheckAddresses(const Plan& plan) {
  for (const Operand& operand : plan.operands) {
    if (!operand.view || operand.view->empty()) continue;
    const void* data = operand.view->data;
    if (data == nullptr) Fail(Fault::kNullArgument, "{} has a null data address", operand.name);
    // Complex numbers are aligned as their parts are.
    const DType type = operand.view->type;
    const int64_t alignment = SizeOf(type) / (type == DType::kComplex32 || type == DType::kComplex64 ? 2 : 1);
    if (reinterpret_cast<uintptr_t>(data) % alignment != 0) {
      Refuse("{} is at {}, expected a multiple of {} bytes for {}", operand.name, data, alignment, NameOf(type));
    }
  }
}

std::vector<Access> AccessesOf(const Plan& plan, void* workspace) {
  std::vector<Access> accesses;
  accesses.reserve(plan.operands.size() + 1);
  for (const Operand& operand : plan.operands) {
    if (!operand.view) continue;
    const TensorView& view = *operand.view;
    Access& access = accesses.emplace_back(Access{operand.name, view, operand.writes});
    if (!check::Enabled() || view.empty()) continue;
    access.base = view.data - operand.offset * SizeOf(view.type);
    if (operand.part) access.part = operand.part(view);
  }
  if (plan.workspace_bytes > 0) {
    accesses.push_back({kWorkspaceName, TensorView::Bytes(workspace, plan.workspace_bytes), true});
  }
  return accesses;
}

Work WorkOfNextLaunch(const Plan& plan) { return plan.take_turn ? plan.take_turn() : plan.work; }

void RunLogged(const Plan& plan, const Work& work, const Launch& launch) {
  const auto start = Clock::now();
  work(launch);
  if (!GetSettings().verbose) return;
  launch.queue.Finish();
  const std::chrono::duration<double, std::milli> time = Clock::now() - start;
  std::string line(plan.call);
  for (const Operand& operand : plan.operands) {
    if (!operand.view) continue;
    line += fmt::format(" {}={}{}", operand.name, NameOf(operand.view->type), ToString(operand.view->shape));
  }
  const char* const kernel = launch.kernel != nullptr ? launch.kernel : plan.kernel;
  // FOOTHILL_VERBOSE asked for this line, so no log level hides it.
  Log(LogLevel::kOff, "launch", fmt::format("{} kernel={} time={:.3f}ms", line, kernel, time.count()));
}

}  // namespace

void Submit(const Plan& plan, void* workspace, size_t workspace_bytes, Stream& stream) {
  if (workspace_bytes < plan.workspace_bytes) {
    Refuse("workspaceSize is {}, expected at least {}", workspace_bytes, plan.workspace_bytes);
  }
  if (workspace == nullptr && plan.workspace_bytes > 0) Fail(Fault::kNullArgument, "workspace is null");
  if (plan.device && *plan.device != stream.device()) {
    Refuse("stream is on device {}, expected the communicator's device {}", stream.device(), *plan.device);
  }
  if (!plan.work && !plan.take_turn) return;
  CheckAddresses(plan);

  Task task{plan.call, AccessesOf(plan, workspace),
            [plan, work = WorkOfNextLaunch(plan), workspace](Queue& queue, const std::stop_token& stop) {
              RunLogged(plan, work, {queue, plan.operands, static_cast<std::byte*>(workspace), stop});
            }};
  task.rules = plan.in_place ? Rules::kInPlaceOperator : Rules::kOperator;
  task.needs_peers = plan.take_turn != nullptr;
  stream.Submit(std::move(task));
  // One thread may launch a collective for each rank in turn, so that never blocks.
  if (GetSettings().launch_blocking && !plan.take_turn) stream.Synchronize();
}

void Run(const Plan& plan, void* workspace, Queue& queue, const std::stop_token& stop) {
  if (!plan.work && !plan.take_turn) return;
  CheckAddresses(plan);
  RunTraced(plan.call, AccessesOf(plan, workspace), queue, [&](Queue& traced) {
    RunLogged(plan, WorkOfNextLaunch(plan), {traced, plan.operands, static_cast<std::byte*>(workspace), stop});
  });
}

}  // namespace foothill
