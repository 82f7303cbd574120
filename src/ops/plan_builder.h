// Phase 1. A door declares each operand once. The operator checks the views that it is given, and adds problems on
// them.
#pragma once

#include "core/policy.h"
#include "ops/plan.h"

namespace foothill {

class FOOTHILL_PRIVATE PlanBuilder {
 public:
  PlanBuilder(const Policy& policy, Backend& backend);

  const Policy& policy() const { return policy_; }
  Backend& backend() const { return backend_; }

  // Returns the view with its slot's address. It must have passed CheckAddressable, and the name is a string literal.
  TensorView Declare(std::string_view name, TensorView view, Usage usage, int64_t offset = 0);

  // For an operand that its kernels touch a byte at a time.
  void AllowMisaligned(const TensorView& view) { plan_.operands[SlotOf(view.data)].may_be_misaligned = true; }

  // Tells checked mode that nothing else of this view's operand is used.
  void UsesOnly(const TensorView& part) { plan_.operands[SlotOf(part.data)].part = part; }

  // Memory of the workspace that lasts from one of the plan's problems to the next. It is aligned to 256 bytes, and its
  // address names a slot. No operand may be declared after this.
  std::byte* Scratch(size_t bytes);

  // Refuses what the backend cannot do.
  void Add(Problem problem);

  Plan& plan() { return plan_; }

 private:
  Policy policy_;
  Backend& backend_;
  Plan plan_;
};

}  // namespace foothill
