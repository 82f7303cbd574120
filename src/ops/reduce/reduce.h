// Reductions, running sums and sorting.
#pragma once

#include "ops/plan_builder.h"
#include "ops/rows/row_checks.h"

namespace foothill {

struct ReducedDims {
  Dims dims;  // none mean all
  std::string_view name;
  bool kept;
};

void PlanReduceSum(const NamedView& self, const ReducedDims& dims, DType dtype, const NamedView& out,
                   PlanBuilder& builder);
void PlanMean(const NamedView& self, const ReducedDims& dims, DType dtype, const NamedView& out, PlanBuilder& builder);
void PlanVectorNorm(const NamedView& self, double power, const ReducedDims& dims, const NamedView& out,
                    PlanBuilder& builder);
void PlanArgMax(const NamedView& self, int64_t dim, bool keeps_dim, const NamedView& out, PlanBuilder& builder);
void PlanCumsum(const NamedView& self, int64_t dim, DType dtype, const NamedView& out, PlanBuilder& builder);
void PlanArgsort(const NamedView& self, int64_t dim, bool descending, const NamedView& out, PlanBuilder& builder);

}  // namespace foothill
