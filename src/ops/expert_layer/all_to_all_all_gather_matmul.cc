// Each chunk takes three steps: its tokens travel to their experts' ep rank, the tp ranks gather each other's shares
// of them, and the whole is multiplied. Three chunks are under way at a time, one in each step.
#include <vector>

#include "ops/expert_layer/expert_call.h"

namespace foothill {
namespace {

class GatherAndMultiply {
 public:
  enum : uint8_t { kGathered = ExpertCall::kOutput + 1, kPreactivation };

  GatherAndMultiply(const ExpertCall& call, const ExpertShape& shape, const ExpertChunks& chunks, Activation activation,
                    const std::optional<TensorView>& preactivation, Backend& backend, WorkspaceLayout& layout)
      : shape_(shape), chunks_(chunks), activation_(activation), weight_(call.weight(), layout) {
    matrices_ = layout.Add(chunks_[0].MatrixAt(nullptr, shape.hidden()), std::min(kSlots, chunks_.count()));
    const MatmulProblem largest = ProblemOf(0, nullptr, weight_.At(nullptr, nullptr), {}, call.output(), preactivation);
    matmul_workspace_ = layout.Add(backend.MatmulWorkspace(largest));
  }

  void operator()(const Launch& launch, Turn& ep, Turn& tp) const {
    const auto& operands = launch.operands;
    const TensorView weight = weight_.Prepare(launch);
    const int64_t count = chunks_.count();
    std::vector<Exchange*> routes;
    std::vector<Exchange*> gathers;
    const auto await_sends = [&](int64_t index) {
      routes[index]->AwaitSends();
      gathers[index]->AwaitSends();
    };
    for (int64_t step = 0; step < count + 2; ++step) {
      if (step >= 1 && step <= count) routes[step - 1]->AwaitReceives();
      if (step >= 2) gathers[step - 2]->AwaitReceives();
      if (step >= 1 && step <= count) gathers.push_back(&Gather(launch, step - 1, tp));
      if (step >= kSlots) await_sends(step - kSlots);
      if (step < count) routes.push_back(&Route(launch, step, ep, tp.rank()));
      if (step < 2) continue;

      const int64_t index = step - 2;
      std::byte* matrix = matrices_.At(launch.workspace, index);
      launch.queue.Matmul(ProblemOf(index, matrix, weight, ExpertCall::Bias(launch),
                                    operands[ExpertCall::kOutput].view.value(), operands[kPreactivation].view),
                          matmul_workspace_.At(launch.workspace));
      if (const auto& gathered = operands[kGathered].view) {
        launch.queue.CopyView(chunks_[index].Rows(*gathered), chunks_[index].RowsAt(matrix, shape_.hidden()));
      }
    }
    for (int64_t index = std::max<int64_t>(count + 2 - kSlots, 0); index < count; ++index) await_sends(index);
  }

 private:
  // One more than the steps, so that a rank need not wait for a peer that is a little behind to read its share.
  static constexpr int64_t kSlots = 4;

  Exchange& Route(const Launch& launch, int64_t index, Turn& ep, int tp_rank) const {
    const ExpertChunk chunk = chunks_[index];
    const TensorView& x = launch.operands[ExpertCall::kX].view.value();
    const TensorView share = chunk.Share(matrices_.At(launch.workspace, index), tp_rank);
    Exchange& exchange = ep.Open();
    ep.ForEachPeer([&](int peer) {
      exchange.Receive(peer, chunk.Part(share, peer));
      exchange.Send(peer, chunk.Routed(x, peer));
    });
    launch.queue.CopyView(chunk.Part(share, ep.rank()), chunk.Routed(x, ep.rank()));
    return exchange;
  }

  Exchange& Gather(const Launch& launch, int64_t index, Turn& tp) const {
    const ExpertChunk chunk = chunks_[index];
    std::byte* matrix = matrices_.At(launch.workspace, index);
    Exchange& exchange = tp.Open();
    tp.ForEachPeer([&](int peer) {
      exchange.Receive(peer, chunk.Share(matrix, peer));
      exchange.Send(peer, chunk.Share(matrix, tp.rank()));
    });
    return exchange;
  }

  MatmulProblem ProblemOf(int64_t index, std::byte* matrix, const TensorView& weight,
                          const std::optional<TensorView>& bias, const TensorView& output,
                          const std::optional<TensorView>& preactivation) const {
    const ExpertChunk chunk = chunks_[index];
    return {.left = chunk.MatrixAt(matrix, shape_.hidden()),
            .right = chunk.Experts(weight),
            .bias = bias ? std::optional(chunk.Experts(*bias)) : std::nullopt,
            .activation = activation_,
            .output = chunk.Rows(output),
            .preactivation = preactivation ? std::optional(chunk.Rows(*preactivation)) : std::nullopt};
  }

  ExpertShape shape_;
  ExpertChunks chunks_;
  Activation activation_;
  ExpertCall::Weight weight_;
  WorkspaceLayout::Ring matrices_;
  WorkspaceLayout::Ring matmul_workspace_;
};

}  // namespace

Plan PlanAllToAllAllGatherBatchMatMul(const ExpertArguments& arguments, int64_t act_type,
                                      const std::optional<TensorView>& gathered,
                                      const std::optional<TensorView>& preactivation, const Policy& policy,
                                      Backend& backend) {
  const ExpertCall call(arguments, "y1Out", "xShardType", policy);
  if (act_type < 0 || act_type > static_cast<int64_t>(Activation::kFastGelu)) {
    Refuse("actType is {}, expected 0 (none), 1 (GELU), 2 (SiLU), 3 (ReLU) or 4 (FastGELU)", act_type);
  }
  const int64_t columns = call.weight().shape[2];
  const ExpertShape shape = call.CheckRouted(call.x(), "x", columns);
  CheckShape(call.weight(), "weight", {shape.experts, shape.hidden(), columns}, "[E/ep, H, M/tp]");
  call.CheckBias(columns, "M/tp");
  const Dims product_shape = {shape.experts, shape.rows(), columns};
  call.CheckOutput(call.output(), "y1Out", product_shape, "[E/ep, ep*C, M/tp]");
  if (gathered) call.CheckOutput(*gathered, "y2Out", {shape.experts, shape.rows(), shape.hidden()}, "[E/ep, ep*C, H]");
  if (preactivation) {
    call.CheckOutput(*preactivation, "y3Out", product_shape, "[E/ep, ep*C, M/tp]");
    if (act_type == 0) Refuse("y3Out is given, expected null when actType is 0");
  }

  const auto make_body = [&](const ExpertChunks& chunks, WorkspaceLayout& layout) {
    return GatherAndMultiply(call, shape, chunks, static_cast<Activation>(act_type), preactivation, backend, layout);
  };
  Plan plan = call.MakePlan(
      fmt::format("AlltoAllAllGatherBatchMatMul xShardType={} actType={}", arguments.shard_type, act_type), shape,
      backend, make_body);
  plan.operands.push_back({"y2Out", gathered, true});
  plan.operands.push_back({"y3Out", preactivation, true});
  return plan;
}

}  // namespace foothill
