// The checks and the plumbing that both operators of the expert layer need.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "comm/turn.h"
#include "ops/expert_layer/expert_chunks.h"
#include "ops/expert_layer/expert_layer.h"

namespace foothill {

// Hands out a workspace in aligned pieces, at planning time.
class WorkspaceLayout {
 public:
  // Buffers of one size that successive chunks take in turn.
  struct Ring {
    size_t offset = 0;
    size_t pitch = 0;
    int64_t slots = 1;

    std::byte* At(std::byte* workspace, int64_t chunk = 0) const;
  };

  Ring Add(size_t bytes, int64_t slots = 1);
  Ring Add(const TensorView& like, int64_t slots = 1) { return Add(like.elements() * SizeOf(like.type), slots); }
  size_t bytes() const { return bytes_ + kAlignment; }

 private:
  static constexpr size_t kAlignment = 256;
  size_t bytes_ = 0;
};

// Asks the backend for the largest of a call's products, whose workspace serves the others too.
WorkspaceLayout::Ring ReserveMatmul(MatmulProblem largest, PlanBuilder& builder, WorkspaceLayout& layout);

// A call's checked arguments. The checks come in the order of Ascend's.
class ExpertCall {
 public:
  // Checks what does not depend on the direction: null pointers, names, types, attributes and ranks.
  ExpertCall(const ExpertArguments& arguments, std::string_view output_name, std::string_view shard_name,
             const Policy& policy);

  const TensorView& x() const { return x_; }
  const TensorView& weight() const { return weight_; }
  const TensorView& output() const { return output_; }

  void CheckOutput(const TensorView& view, std::string_view name, const Dims& shape, std::string_view rule) const;
  void CheckBias(int64_t columns, std::string_view rule) const;

  // The shape that this routed tensor implies. `inner` is M/tp.
  ExpertShape CheckRouted(const TensorView& routed, std::string_view name, int64_t inner) const;

  // The weight as the matmul takes it: the operand itself, or a copy in the workspace.
  class Weight {
   public:
    Weight(const TensorView& weight, WorkspaceLayout& layout);
    TensorView Planned() const;  // with no address
    TensorView Fetch(const Launch& launch) const;

   private:
    TensorView weight_;
    std::optional<WorkspaceLayout::Ring> copy_;
  };

  // [experts, columns], if there is one.
  std::optional<TensorView> Bias() const;

  // Finds the communicators. The body starts once the ranks of both have agreed on `attributes` and the shapes.
  using Body = std::function<void(const Launch& launch, Turn& ep, Turn& tp)>;
  void MakePlan(std::string_view attributes, const ExpertShape& shape, PlanBuilder& builder,
                FunctionRef<Body(const ExpertChunks&, WorkspaceLayout&)> make_body) const;

 private:
  std::shared_ptr<Communicator> FindGroup(std::string_view group, std::string_view name, int64_t size,
                                          const Backend& backend) const;
  void NoteStrides(const TensorView& view) const;

  const ExpertArguments& arguments_;
  const Policy& policy_;
  const TensorView& x_;
  const TensorView& weight_;
  const std::string_view group_ep_;
  const std::string_view group_tp_;
  const TensorView& output_;
};

}  // namespace foothill
