// Gated activations, and rotary position embedding.
#pragma once

#include <optional>

#include "ops/plan_builder.h"
#include "ops/rows/row_checks.h"

namespace foothill {

// One half of the input along `dim` is activated, and multiplies the other.
struct GateChoice {
  int64_t dim;
  GateActivation activation;
  bool activates_first = true;
};

void PlanGate(const NamedView& input, const GateChoice& choice, const NamedView& out,
              const std::optional<NamedView>& activated, PlanBuilder& builder);

void PlanRotary(const NamedView& x, const NamedView& cos, const NamedView& sin, int64_t mode, const NamedView& out,
                PlanBuilder& builder);

}  // namespace foothill
