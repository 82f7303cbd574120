// Each chunk takes three steps: it is multiplied, each tp rank sums its share of all their products, and the sums
// travel back to their tokens' ep rank. Three chunks are under way at a time, one in each step.
#include <array>
#include <vector>

#include "ops/expert_layer/expert_call.h"

namespace foothill {
namespace {

class MultiplyAndScatter {
 public:
  MultiplyAndScatter(const ExpertCall& call, const ExpertShape& shape, const ExpertChunks& chunks, Backend& backend,
                     WorkspaceLayout& layout)
      : shape_(shape), chunks_(chunks), depth_(call.x().shape[2]), weight_(call.weight(), layout) {
    const ExpertChunk largest = chunks_[0];
    const int64_t slots = std::min(kSlots, chunks_.count());
    left_ = layout.Add(largest.MatrixAt(nullptr, depth_));
    products_ = layout.Add(largest.MatrixAt(nullptr, shape.hidden()), slots);
    landings_ = layout.Add(largest.ShareAt(nullptr), slots * shape.tp);
    matmul_workspace_ =
        layout.Add(backend.MatmulWorkspace(ProblemOf(0, nullptr, weight_.At(nullptr, nullptr), nullptr)));
  }

  void operator()(const Launch& launch, Turn& ep, Turn& tp) const {
    const TensorView weight = weight_.Prepare(launch);
    const int64_t count = chunks_.count();
    std::vector<Exchange*> scatters;
    std::vector<Exchange*> routes;
    std::array<ReduceProblem, kSlots> sums;
    const auto await_sends = [&](int64_t index) {
      scatters[index]->AwaitSends();
      routes[index]->AwaitSends();
    };
    for (int64_t step = 0; step < count + 2; ++step) {
      if (step >= kSlots) await_sends(step - kSlots);
      if (step < count) {
        Multiply(launch, step, weight);
        scatters.push_back(&Scatter(launch, step, tp, sums[step % kSlots]));
      }
      if (step >= 1 && step <= count) {
        const ReduceProblem& sum = sums[(step - 1) % kSlots];
        scatters[step - 1]->AwaitReceives();
        launch.queue.Reduce(sum);
        scatters[step - 1]->GiveBack();
        routes.push_back(&Route(launch, step - 1, ep, sum.output));
      }
      if (step >= 2) routes[step - 2]->AwaitReceives();
    }
    for (int64_t index = std::max<int64_t>(count + 2 - kSlots, 0); index < count; ++index) await_sends(index);
  }

 private:
  static constexpr int64_t kSlots = 3;

  MatmulProblem ProblemOf(int64_t index, std::byte* left, const TensorView& weight, std::byte* product) const {
    const ExpertChunk chunk = chunks_[index];
    return {.left = chunk.MatrixAt(left, depth_),
            .right = chunk.Experts(weight),
            .bias = std::nullopt,
            .output = chunk.RowsAt(product, shape_.hidden()),
            .preactivation = std::nullopt};
  }

  void Multiply(const Launch& launch, int64_t index, const TensorView& weight) const {
    const ExpertChunk chunk = chunks_[index];
    std::byte* left = left_.At(launch.workspace);
    launch.queue.CopyView(chunk.RowsAt(left, depth_), chunk.Rows(launch.operands[ExpertCall::kX].view.value()));
    launch.queue.Matmul(ProblemOf(index, left, weight, products_.At(launch.workspace, index)),
                        matmul_workspace_.At(launch.workspace));
  }

  // This rank's own share needs no landing place, so the sum goes there.
  Exchange& Scatter(const Launch& launch, int64_t index, Turn& tp, ReduceProblem& sum) const {
    const ExpertChunk chunk = chunks_[index];
    std::byte* product = products_.At(launch.workspace, index);
    sum.sources.clear();
    for (int rank = 0; rank < tp.size(); ++rank) {
      sum.sources.push_back(chunk.ShareAt(landings_.At(launch.workspace, index * tp.size() + rank)));
    }
    sum.output = std::exchange(sum.sources[tp.rank()], chunk.Share(product, tp.rank()));
    if (const auto bias = ExpertCall::Bias(launch)) sum.bias = chunk.Experts(*bias);
    Exchange& exchange = tp.Open();
    tp.ForEachPeer([&](int peer) {
      exchange.Borrow(peer, sum.sources[peer]);
      exchange.Send(peer, chunk.Share(product, peer));
    });
    return exchange;
  }

  Exchange& Route(const Launch& launch, int64_t index, Turn& ep, const TensorView& share) const {
    const ExpertChunk chunk = chunks_[index];
    const TensorView& output = launch.operands[ExpertCall::kOutput].view.value();
    Exchange& exchange = ep.Open();
    ep.ForEachPeer([&](int peer) {
      exchange.Receive(peer, chunk.Routed(output, peer));
      exchange.Send(peer, chunk.Part(share, peer));
    });
    launch.queue.CopyView(chunk.Routed(output, ep.rank()), chunk.Part(share, ep.rank()));
    return exchange;
  }

  ExpertShape shape_;
  ExpertChunks chunks_;
  int64_t depth_;
  ExpertCall::Weight weight_;
  WorkspaceLayout::Ring left_;
  WorkspaceLayout::Ring products_;
  WorkspaceLayout::Ring landings_;
  WorkspaceLayout::Ring matmul_workspace_;
};

}  // namespace

Plan PlanBatchMatMulReduceScatterAllToAll(const ExpertArguments& arguments, const Policy& policy, Backend& backend) {
  const ExpertCall call(arguments, "out", "yShardType", policy);
  const int64_t depth = call.weight().shape[1];
  const ExpertShape shape = call.CheckRouted(call.output(), "out", depth);
  CheckShape(call.weight(), "weight", {shape.experts, depth, shape.hidden()}, "[E/ep, M/tp, H], with E and H from out");
  CheckShape(call.x(), "x", {shape.experts, shape.rows(), depth}, "[E/ep, ep*C, M/tp], with E and C from out");
  call.CheckBias(shape.width, shape.shards_tokens ? "H" : "H/tp");
  call.CheckOutput(call.output(), "out", call.output().shape, "");

  const auto make_body = [&](const ExpertChunks& chunks, WorkspaceLayout& layout) {
    return MultiplyAndScatter(call, shape, chunks, backend, layout);
  };
  return call.MakePlan(fmt::format("BatchMatMulReduceScatterAlltoAll yShardType={}", arguments.shard_type), shape,
                       backend, make_body);
}

}  // namespace foothill
