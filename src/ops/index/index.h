// The operators that move slices to or from places that are numbers in device memory.
#pragma once

#include <optional>

#include "ops/plan_builder.h"

namespace foothill {

void PlanGather(const TensorView& self, int64_t dim, const TensorView& index, const TensorView& out,
                PlanBuilder& builder);
void PlanIndexSelect(const TensorView& self, int64_t dim, const TensorView& index, const TensorView& out,
                     PlanBuilder& builder);
void PlanEmbedding(const TensorView& weight, const TensorView& indices, const TensorView& out, PlanBuilder& builder);

// With no `out`, `self` is changed in place.
void PlanIndexCopy(const TensorView& self, int64_t dim, const TensorView& index, const TensorView& source,
                   const std::optional<TensorView>& out, PlanBuilder& builder);

// With no dim, `self` counts as one row.
void PlanRepeatByCounts(const TensorView& self, const TensorView& repeats, std::optional<int64_t> dim,
                        int64_t output_size, const TensorView& out, PlanBuilder& builder);

}  // namespace foothill
