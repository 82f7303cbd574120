#include <nanobind/stl/string.h>

#include <future>
#include <memory>
#include <stop_token>
#include <thread>
#include <utility>

#include "call.h"
#include "comm/join.h"
#include "core/process.h"
#include "interpreter.h"
#include "ops/expert_layer/expert_layer.h"
#include "runtime/backends.h"

namespace foothill::python {
namespace {

// x, weight, bias and the first output.
using ExpertArrays = std::tuple<Array, Array, OptionalArray, Array>;

// The ep group's name and size, the tp group's, the shard type, and whether Ascend's rules apply.
using ExpertSettings = std::tuple<std::string_view, int64_t, std::string_view, int64_t, int64_t, bool>;

void RefuseForkedGroups() {
  if (!IsForkedChild()) return;
  Fail(Fault::kUnsupported, "groups do not work in a child forked after Foothill was used: start ranks by \"spawn\"");
}

nb::bytes InviteRanks() {
  RefuseForkedGroups();
  const std::vector<std::byte> invitation = CreateRootInfo();
  return nb::bytes(invitation.data(), invitation.size());
}

// A communicator lives until it is closed. This closes one that nobody waits for any more.
using Membership = std::unique_ptr<Communicator, decltype([](Communicator* unclaimed) { unclaimed->Close(); })>;

std::string JoinGroup(const nb::bytes& invitation, int rank, int size, std::optional<int> gpu) {
  RefuseForkedGroups();
  const auto* first = static_cast<const std::byte*>(invitation.data());
  const std::stop_source stop;
  std::packaged_task<Membership()> join([=, bytes = std::vector(first, first + invitation.size())] {
    Backend& backend = GetBackend(gpu ? BackendKind::kCuda : BackendKind::kCpu);
    return Membership(JoinByRootInfo(bytes, {&backend, gpu.value_or(0), rank, size, ""}, stop.get_token()).get());
  });
  WithoutGil unlocked;
  std::future<Membership> joined = join.get_future();
  // Not every wait of a join heeds `stop`, so after a signal the thread is left to end by itself.
  std::thread(std::move(join)).detach();
  if (const std::exception_ptr raised = unlocked.HandleSignalsUntil(joined)) {
    stop.request_stop();
    std::rethrow_exception(raised);
  }
  return joined.get().release()->rank_info().name;
}

void LeaveGroup(std::string_view name) {
  if (IsForkedChild()) return;  // the links are the parent's
  const WithoutGil unlocked;
  if (const auto communicator = Communicator::Find(name, std::nullopt)) communicator->Close();
}

ExpertArguments ExpertArgumentsOf(Call& call, const ExpertArrays& arrays, const ExpertSettings& settings) {
  RefuseForkedGroups();
  const auto& [x, weight, bias, output] = arrays;
  const auto& [ep_name, ep, tp_name, tp, shard_type, ascend] = settings;
  return {.x = call.Tensor(x, "x"),
          .weight = call.Tensor(weight, "weight"),
          .bias = call.Tensor(bias, "bias"),
          .group_ep = ep_name,
          .group_tp = tp_name,
          .device = call.device(),
          .ep = ep,
          .tp = tp,
          .shard_type = shard_type,
          .output = call.Tensor(output, "out", Usage::kWrite)};
}

double ExpertWork(const ExpertArrays& arrays, const ExpertSettings& settings) {
  const auto& [x, weight, bias, output] = arrays;
  const auto& [ep_name, ep, tp_name, tp, shard_type, ascend] = settings;
  if (ep > 1 || tp > 1 || x.ndim() != 3) return Call::kWaitsForPeers;
  return static_cast<double>(weight.size()) * (static_cast<double>(x.shape(1)) + kWorkPerElement) +
         kWorkPerElement * static_cast<double>(x.size() + output.size());
}

void GatherAndMultiply(const Place& place, const ExpertArrays& arrays, const ExpertSettings& settings,
                       int64_t activation, const OptionalArray& gathered, const OptionalArray& preactivation) {
  Call call("all_to_all_all_gather_bmm", place, std::get<bool>(settings));
  const ExpertArguments arguments = ExpertArgumentsOf(call, arrays, settings);
  const auto y2 = call.Tensor(gathered, "y2Out", Usage::kWrite);
  PlanAllToAllAllGatherBatchMatMul(arguments, activation, y2, call.Tensor(preactivation, "y3Out", Usage::kWrite), call);
  call.Run(ExpertWork(arrays, settings));
}

void MultiplyAndScatter(const Place& place, const ExpertArrays& arrays, const ExpertSettings& settings) {
  Call call("bmm_reduce_scatter_all_to_all", place, std::get<bool>(settings));
  PlanBatchMatMulReduceScatterAllToAll(ExpertArgumentsOf(call, arrays, settings), call);
  call.Run(ExpertWork(arrays, settings));
}

}  // namespace

void BindExperts(nb::module_& module) {
  module.def("invite", InviteRanks);
  module.def("join", JoinGroup, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("leave", LeaveGroup);
  module.def("gather_and_multiply", GatherAndMultiply, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
  module.def("multiply_and_scatter", MultiplyAndScatter);
}

}  // namespace foothill::python
