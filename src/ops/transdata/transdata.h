// Matrices to and from the FRACTAL_NZ format. There, [planes, rows, columns] is stored as [planes, groups, padded rows,
// group], where a group is 32 bytes of neighbouring columns and the rows are padded to a multiple of 16.
#pragma once

#include "core/policy.h"
#include "ops/plan_builder.h"

namespace foothill {

// Each checks its input, and gives the type and shape of the result. `crops` holds the rows and the columns.
TensorView InferNz(const TensorView& nd);
TensorView InferNd(const TensorView& nz, const Dims& crops);

// The views are dense, and the output is as inferred.
void PlanTransdata(const TensorView& input, const TensorView& output, bool to_nz, PlanBuilder& builder);

}  // namespace foothill
