#include "ops/plan_builder.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/error.h"

namespace foothill {

PlanBuilder::PlanBuilder(const Policy& policy, Backend& backend) : policy_(policy), backend_(backend) {
  constexpr size_t kUsualOperands = 6;
  plan_.call = policy.call;
  plan_.operands.reserve(kUsualOperands);
}

TensorView PlanBuilder::Declare(std::string_view name, TensorView view, Usage usage, int64_t offset) {
  const size_t slot = plan_.operands.size();
  if (slot == kMostSlots) Refuse("{} makes too many tensors: a call takes at most {}", name, kMostSlots);
  if (plan_.scratch_bytes > 0) Fail(Fault::kInternal, "{} is declared after scratch memory", name);
  plan_.operands.push_back({name, view, usage, offset});
  view.data = SlotAddress(slot);
  return view;
}

std::byte* PlanBuilder::Scratch(size_t bytes) {
  const size_t used = std::max(plan_.scratch_bytes, Plan::kScratchAlignment) - Plan::kScratchAlignment;
  if (bytes > kLargestTensor - used) Refuse("the call needs a workspace of more than 2^48 bytes");
  const size_t total = Plan::kScratchAlignment + RoundUp(static_cast<int64_t>(used + bytes), Plan::kScratchAlignment);
  plan_.workspace_bytes += total - std::exchange(plan_.scratch_bytes, total);
  return SlotAddress(plan_.operands.size()) + used;
}

void PlanBuilder::Add(Problem problem) {
  const Kernel& kernel = *plan_.kernels.emplace_back(backend_.Prepare(std::move(problem)));
  plan_.workspace_bytes = std::max(plan_.workspace_bytes, plan_.scratch_bytes + kernel.workspace_bytes);
}

}  // namespace foothill
