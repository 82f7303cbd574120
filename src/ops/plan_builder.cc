#include "ops/plan_builder.h"

#include <algorithm>
#include <utility>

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
  plan_.operands.push_back({name, view, usage, offset});
  view.data = SlotAddress(slot);
  return view;
}

void PlanBuilder::Add(Problem problem) {
  const Kernel& kernel = *plan_.kernels.emplace_back(backend_.Prepare(std::move(problem)));
  plan_.workspace_bytes = std::max(plan_.workspace_bytes, kernel.workspace_bytes);
}

}  // namespace foothill
