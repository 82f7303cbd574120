#include "ops/plan.h"

#include <algorithm>
#include <string>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/settings.h"
#include "core/trace.h"
#include "runtime/capture.h"
#include "runtime/check/call_site.h"
#include "runtime/stream.h"

namespace foothill {
namespace {

void CheckAddresses(const Plan& plan) {
  for (const Operand& operand : plan.operands) {
    if (operand.view.empty()) continue;
    const void* data = operand.view.data;
    if (data == nullptr) Fail(Fault::kNullArgument, "{} has a null data address", operand.name);
    // Complex numbers are aligned as their parts are.
    const DType type = operand.view.type;
    const int64_t alignment = SizeOf(type) / (type == DType::kComplex32 || type == DType::kComplex64 ? 2 : 1);
    if (reinterpret_cast<uintptr_t>(data) % alignment != 0 && !operand.may_be_misaligned) {
      Refuse("{} is at {}, expected a multiple of {} bytes for {}", operand.name, data, alignment, NameOf(type));
    }
  }
}

std::vector<std::byte*> AddressesOf(const Plan& plan, void* workspace) {
  std::vector<std::byte*> addresses(plan.operands.size() + (plan.scratch_bytes > 0 ? 1 : 0));
  if (plan.scratch_bytes > 0) {
    addresses.back() =
        static_cast<std::byte*>(workspace) + -reinterpret_cast<uintptr_t>(workspace) % Plan::kScratchAlignment;
  }
  std::ranges::transform(plan.operands, addresses.begin(), [](const Operand& operand) { return operand.view.data; });
  return addresses;
}

std::vector<Access> AccessesOf(const Plan& plan, std::span<std::byte* const> addresses, void* workspace) {
  std::vector<Access> accesses;
  accesses.reserve(plan.operands.size() + 1);
  for (const auto& [name, view, usage, offset, part, may_be_misaligned] : plan.operands) {
    Access& access = accesses.emplace_back(Access{name, view, usage != Usage::kRead});
    if (!check::Enabled() || view.empty()) continue;
    access.updates = usage == Usage::kUpdate;
    access.base = view.data - offset * SizeOf(view.type);
    Binder{addresses}(access.part = part);
  }
  if (plan.workspace_bytes > 0) {
    accesses.push_back({kWorkspaceName, TensorView::Bytes(workspace, plan.workspace_bytes), true});
  }
  return accesses;
}

// One launch of a plan, with all that it needs after the plan has changed or gone.
class PlanRun {
 public:
  PlanRun(const Plan& plan, std::vector<std::byte*> addresses, void* workspace)
      : kernels_(plan.kernels),
        collective_kernel_(plan.collective_kernel),
        addresses_(std::move(addresses)),
        workspace_(static_cast<std::byte*>(workspace) + plan.scratch_bytes),
        log_line_(GetSettings().verbose ? Describe(plan) : "") {}

  void operator()(Queue& queue, const std::stop_token& stop, const Work& work = nullptr) const {
    const auto start = log_line_.empty() ? Clock::time_point() : Clock::now();
    const Addresses addresses{addresses_, workspace_};
    const char* name = collective_kernel_;
    for (const auto& kernel : kernels_) name = queue.Run(*kernel, addresses);
    if (work) work({queue, addresses, stop});
    if (log_line_.empty()) return;
    queue.Finish();
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    // FOOTHILL_VERBOSE asked for this line, so no log level hides it.
    Log(LogLevel::kOff, "launch", fmt::format("{} kernel={} time={:.3f}ms", log_line_, name, time.count()));
  }

 private:
  static std::string Describe(const Plan& plan) {
    std::string line(plan.call);
    for (const Operand& operand : plan.operands) {
      line += fmt::format(" {}={}{}", operand.name, NameOf(operand.view.type), ToString(operand.view.shape));
    }
    for (const auto& [name, value] : plan.scalars) line += fmt::format(" {}={}", name, ToString(value));
    return line;
  }

  std::vector<std::shared_ptr<const Kernel>> kernels_;
  const char* collective_kernel_;
  std::vector<std::byte*> addresses_;
  std::byte* workspace_;
  std::string log_line_;
};

Task TaskOf(const Plan& plan, void* workspace, bool lists_accesses) {
  Task task{plan.call, {}, nullptr, plan.rules};
  std::vector<std::byte*> addresses = AddressesOf(plan, workspace);
  if (lists_accesses) {
    task.accesses = AccessesOf(plan, addresses, workspace);
  } else {
    task.blocks.reserve(plan.operands.size() + 1);
    for (const Operand& operand : plan.operands) HoldMemory(operand.view.extent(), task.blocks);
    HoldMemory({static_cast<std::byte*>(workspace), plan.workspace_bytes}, task.blocks);
  }
  PlanRun run(plan, std::move(addresses), workspace);
  if (plan.take_turn) {
    task.take_turn = [run = std::move(run), take_turn = plan.take_turn]() -> TaskBody {
      return [run, work = take_turn()](Queue& queue, const std::stop_token& stop) { run(queue, stop, work); };
    };
  } else {
    task.run = std::move(run);
    task.may_linger = true;
  }
  return task;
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
  if (plan.kernels.empty() && !plan.take_turn) return;
  CheckAddresses(plan);

  const bool captured = IsCapturing(stream);
  stream.Submit(TaskOf(plan, workspace, captured || check::Enabled() || Tracing()));
  // One thread may launch a collective for each rank in turn, so that never blocks.
  if (GetSettings().launch_blocking && !plan.take_turn && !captured) stream.Synchronize();
}

void Run(const Plan& plan, void* workspace, Queue& queue, const std::stop_token& stop) {
  if (plan.kernels.empty() && !plan.take_turn) return;
  CheckAddresses(plan);
  std::vector<std::byte*> addresses = AddressesOf(plan, workspace);
  const std::vector<Access> accesses = Tracing() ? AccessesOf(plan, addresses, workspace) : std::vector<Access>();
  RunTraced(plan.call, accesses, queue, [&](Queue& traced) {
    PlanRun(plan, std::move(addresses), workspace)(traced, stop, plan.take_turn ? plan.take_turn() : nullptr);
  });
}

}  // namespace foothill
