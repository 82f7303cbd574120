#include "ops/expert_layer/expert_call.h"

#include <bit>
#include <mutex>
#include <set>
#include <utility>

#include "core/arithmetic.h"
#include "core/vocabulary.h"

namespace foothill {
namespace {

void CheckGroupName(std::string_view group, std::string_view name) {
  if (group.empty() || group.size() > kLongestGroupName) {
    Refuse("{} has {} characters, expected 1 to {}", name, group.size(), kLongestGroupName);
  }
}

void CheckWorldSize(int64_t size, std::string_view name, const Policy& policy) {
  const std::string rule = fmt::format("{} is {}, expected 2, 4, 8, 16 or 32", name, size);
  if (size < 1 || size > kMostRanks) Refuse("{}", rule);
  if (size == 1 || size > 32 || !std::has_single_bit(static_cast<uint64_t>(size))) policy.Extension(rule);
}

void CheckThreeDims(const TensorView& view, std::string_view name) {
  if (view.rank() != 3) Refuse("{} is {}, expected 3 dims", name, ToString(view.shape));
}

// All ranks come to the same answer: each one's ep group meets every tp group.
bool IsGridInOneProcess(Turn& ep, const Turn& tp) {
  return ep.IsInOneProcess() && ep.AllReduceAnd(tp.IsInOneProcess());
}

// Marks a device while a fused operator runs on it.
class FusedCallScope {
 public:
  explicit FusedCallScope(int device) : device_(device) {
    const std::scoped_lock lock(Running().mutex);
    if (!Running().devices.insert(device).second) {
      Refuse("two fused operators overlap on device {}: put them on one stream, or order them with an event", device);
    }
  }
  FusedCallScope(const FusedCallScope&) = delete;
  FusedCallScope& operator=(const FusedCallScope&) = delete;
  ~FusedCallScope() {
    const std::scoped_lock lock(Running().mutex);
    Running().devices.erase(device_);
  }

 private:
  struct Devices {
    std::mutex mutex;
    std::set<int> devices;
  };

  static Devices& Running() {
    static auto* const running = new Devices;
    return *running;
  }

  int device_;
};

}  // namespace

std::byte* WorkspaceLayout::Ring::At(std::byte* workspace, int64_t chunk) const {
  const size_t padding = -reinterpret_cast<uintptr_t>(workspace) % kAlignment;
  return workspace + padding + offset + chunk % slots * pitch;
}

WorkspaceLayout::Ring WorkspaceLayout::Add(size_t bytes, int64_t slots) {
  const Ring ring{bytes_, static_cast<size_t>(RoundUp(static_cast<int64_t>(bytes), kAlignment)), slots};
  bytes_ += ring.pitch * slots;
  return ring;
}

WorkspaceLayout::Ring ReserveMatmul(MatmulProblem largest, PlanBuilder& builder, WorkspaceLayout& layout) {
  const auto kernel = builder.backend().Prepare(std::move(largest));
  builder.plan().collective_kernel = kernel->name;
  return layout.Add(kernel->workspace_bytes);
}

ExpertCall::ExpertCall(const ExpertArguments& arguments, std::string_view output_name, std::string_view shard_name,
                       const Policy& policy)
    : arguments_(arguments),
      policy_(policy),
      x_(Required(arguments.x, "x")),
      weight_(Required(arguments.weight, "weight")),
      group_ep_(Required(arguments.group_ep, "groupEp")),
      group_tp_(Required(arguments.group_tp, "groupTp")),
      output_(Required(arguments.output, output_name)) {
  CheckGroupName(group_ep_, "groupEp");
  CheckGroupName(group_tp_, "groupTp");
  if (!IsHalf(x_.type)) {
    Refuse("x is {}, expected {} or {}", NameOf(x_.type), NameOf(DType::kFloat16), NameOf(DType::kBfloat16));
  }
  CheckType(weight_, "weight", x_.type);
  if (arguments.bias) CheckType(*arguments.bias, "bias", x_.type == DType::kFloat16 ? x_.type : DType::kFloat32);
  if (arguments.shard_type != 0 && arguments.shard_type != 1) {
    Refuse("{} is {}, expected 0 (H is sharded) or 1 (C is sharded)", shard_name, arguments.shard_type);
  }
  CheckWorldSize(arguments.ep, "epWorldSize", policy);
  CheckWorldSize(arguments.tp, "tpWorldSize", policy);
  CheckThreeDims(x_, "x");
  CheckThreeDims(weight_, "weight");
  CheckThreeDims(output_, output_name);
  NoteStrides(x_);
  NoteStrides(weight_);
}

void ExpertCall::NoteStrides(const TensorView& view) const {
  if (!view.contiguous()) policy_.Unportable("the reference page takes only contiguous tensors");
}

void ExpertCall::CheckOutput(const TensorView& view, std::string_view name, const Dims& shape,
                             std::string_view rule) const {
  CheckType(view, name, x_.type);
  CheckShape(view, name, shape, rule);
  CheckWritable(view, name);
  NoteStrides(view);
}

void ExpertCall::CheckBias(int64_t columns, std::string_view rule) const {
  if (!arguments_.bias) return;
  const TensorView& bias = *arguments_.bias;
  const int64_t experts = weight_.shape[0];
  if (bias.shape != Dims{experts, columns} && bias.shape != Dims{experts, 1, columns}) {
    Refuse("bias is {0}, expected [{1},1,{2}] or [{1},{2}] = [E/ep, {3}]", ToString(bias.shape), experts, columns,
           rule);
  }
  NoteStrides(bias);
}

ExpertShape ExpertCall::CheckRouted(const TensorView& routed, std::string_view name, int64_t inner) const {
  if (routed.empty()) Refuse("{} is {}, expected no empty dim", name, ToString(routed.shape));
  if (weight_.empty()) Refuse("weight is {}, expected no empty dim", ToString(weight_.shape));
  if (routed.shape[0] % arguments_.ep != 0) {
    Refuse("{} is {}, expected E to be a multiple of {}, {}", name, ToString(routed.shape), Named("epWorldSize"),
           arguments_.ep);
  }
  const ExpertShape shape{
      x_.type,         arguments_.ep,  arguments_.tp, arguments_.shard_type == 1, routed.shape[0] / arguments_.ep,
      routed.shape[1], routed.shape[2]};
  const auto limit = [&](std::string_view what, int64_t value, int64_t least, int64_t most) {
    if (value < least || value > most) {
      policy_.Extension(fmt::format("{} is {}, expected {} to {}", what, value, least, most));
    }
  };
  limit("E", routed.shape[0], 2, 512);
  limit("E/ep", shape.experts, 1, 32);
  limit("H", shape.hidden(), 1, 65535);
  limit("M/tp", inner, 1, 65535);
  return shape;
}

ExpertCall::Weight::Weight(const TensorView& weight, WorkspaceLayout& layout) : weight_(weight) {
  for (const size_t axis : {1, 2}) {
    if (weight_.shape[axis] == 1) weight_.strides[axis] = 1;
  }
  if (weight_.strides[1] != 1 && weight_.strides[2] != 1) copy_ = layout.Add(weight);
}

TensorView ExpertCall::Weight::Planned() const {
  if (copy_) return TensorView::Contiguous(nullptr, weight_.type, weight_.shape);
  return {nullptr, weight_.type, weight_.shape, weight_.strides};
}

TensorView ExpertCall::Weight::Fetch(const Launch& launch) const {
  if (!copy_) return launch.Bound(weight_);
  TensorView view = Planned();
  view.data = copy_->At(launch.addresses.workspace);
  PrepareAndRun(launch.queue, CopyProblem{view, launch.Bound(weight_)});
  return view;
}

std::optional<TensorView> ExpertCall::Bias() const {
  const std::optional<TensorView>& bias = arguments_.bias;
  if (!bias) return std::nullopt;
  return TensorView{
      bias->data, bias->type, {bias->shape[0], bias->shape.back()}, {bias->strides[0], bias->strides.back()}};
}

std::shared_ptr<Communicator> ExpertCall::FindGroup(std::string_view group, std::string_view name, int64_t size,
                                                    const Backend& backend) const {
  auto found = Communicator::Find(group, arguments_.device);
  if (!found || found->rank_info().backend != &backend) {
    Refuse("{} is {}, which names no communicator of {}", Named(name), Quoted(group),
           arguments_.device ? fmt::format("device {}", *arguments_.device) : "this thread: set its device first");
  }
  if (found->rank_info().size != size) {
    Refuse("{} has {} ranks, but its world size is given as {}", Named(name), found->rank_info().size, size);
  }
  return found;
}

void ExpertCall::MakePlan(std::string_view attributes, const ExpertShape& shape, PlanBuilder& builder,
                          FunctionRef<Body(const ExpertChunks&, WorkspaceLayout&)> make_body) const {
  if (group_ep_ == group_tp_) {
    Refuse("{} and {} are both {}, expected two groups", Named("groupEp"), Named("groupTp"), Quoted(group_ep_));
  }
  Backend& backend = builder.backend();
  const auto ep = FindGroup(group_ep_, "groupEp", arguments_.ep, backend);
  const auto tp = FindGroup(group_tp_, "groupTp", arguments_.tp, backend);
  const int device = ep->rank_info().device;
  if (tp->rank_info().device != device)
    Refuse("{} is on device {}, but {} is on {}", Named("groupEp"), device, Named("groupTp"), tp->rank_info().device);

  Plan& plan = builder.plan();
  plan.device = device;
  const auto body_for = [&](bool hides_travel) {
    WorkspaceLayout layout;
    Body body = make_body(ExpertChunks(shape, hides_travel), layout);
    plan.workspace_bytes = std::max(plan.workspace_bytes, layout.bytes());
    return body;
  };
  const Body across_processes = body_for(/*hides_travel=*/true);
  const Body in_one_process = backend.SharesHostMemory() ? body_for(/*hides_travel=*/false) : across_processes;
  const std::string header = fmt::format("{} ep={} tp={} x={}{} weight={}", attributes, arguments_.ep, arguments_.tp,
                                         NameOf(x_.type), ToString(x_.shape), ToString(weight_.shape));
  plan.take_turn = [=]() -> Work {
    return [=, ep_turn = std::make_shared<Turn>(ep), tp_turn = std::make_shared<Turn>(tp)](const Launch& launch) {
      const auto turns = {ep_turn.get(), tp_turn.get()};
      Turn::Run(turns, launch.queue, launch.stop, [&] {
        const FusedCallScope scope(device);
        for (Turn* turn : turns) turn->Begin();
        ep_turn->Announce(header + " as groupEp");
        tp_turn->Announce(header + " as groupTp");
        for (Turn* turn : turns) turn->AwaitAgreement();
        (IsGridInOneProcess(*ep_turn, *tp_turn) ? in_one_process : across_processes)(launch, *ep_turn, *tp_turn);
      });
    };
  };
}

}  // namespace foothill
