// Pooling and resizing, over the last two dims.
#pragma once

#include "ops/plan_builder.h"
#include "ops/rows/row_checks.h"

namespace foothill {

// As the program gave them.
struct PoolWindows {
  Dims kernel;
  Dims strides;
  Dims pads;
  bool rounds_up;
};

void PlanAveragePool(const NamedView& self, const PoolWindows& windows, bool counts_padding, int64_t divisor,
                     const NamedView& out, PlanBuilder& builder);
void PlanMaxPool(const NamedView& self, const PoolWindows& windows, int64_t auto_pad, const Dims& dilations,
                 const NamedView& out, PlanBuilder& builder);
void PlanNearest(const NamedView& self, const Dims& output_size, const NamedView& out, PlanBuilder& builder);

}  // namespace foothill
