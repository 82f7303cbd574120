#pragma once

#include "ops/plan_builder.h"
#include "ops/rows/row_checks.h"

namespace foothill {

struct TriangleForm {
  bool upper;
  bool transposed;
  bool unit_diagonal;
};

// matrix * solution = right, and `copy` gets the matrix, broadcast.
void PlanTriangularSolve(const NamedView& right, const NamedView& matrix, const TriangleForm& form,
                         const NamedView& solution, const NamedView& copy, PlanBuilder& builder);

}  // namespace foothill
