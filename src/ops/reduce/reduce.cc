#include "ops/reduce/reduce.h"

#include <cmath>

#include "core/error.h"
#include "ops/rows/row_frame.h"

namespace foothill {
namespace {

AxisBits ReducedAxes(const NamedView& self, const ReducedDims& reduced) {
  if (reduced.dims.empty()) return AxesFrom(0);
  AxisBits axes = 0;
  for (const int64_t dim : reduced.dims) {
    const int64_t axis = WrappedAxis(dim, reduced.name, self);
    if ((axes & AxisBit(axis)) != 0)
      Refuse("{} is {}, which names dim {} twice", reduced.name, ToString(reduced.dims), axis);
    axes |= AxisBit(axis);
  }
  return axes;
}

void CheckHasDtype(const NamedView& out, DType dtype) {
  if (out.type != dtype) Refuse("{} is {}, expected dtype, which is {}", out.name, NameOf(out.type), NameOf(dtype));
}

void AddReduction(ReductionKind reduction, double power, const NamedView& self, const ReducedDims& reduced,
                  const NamedView& out, PlanBuilder& builder) {
  const AxisBits axes = ReducedAxes(self, reduced);
  const RowFrame frame(self.shape, axes);
  ReduceProblem problem{reduction, power, frame.Spread(self), frame.OnePerRow(out)};
  // Programs on Ascend do give [1] for a result with no dims.
  if (out.elements() != 1 && out.shape != frame.ShapeAcross(reduced.kept)) {
    builder.policy().Unportable("out has or lacks dims of 1 against what was asked for, which Ascend may refuse");
  }
  if (reduction == ReductionKind::kArgMax || power < 0 || std::isinf(power)) {
    for (int64_t axis = 0; axis < self.rank(); ++axis) {
      if (self.shape[axis] != 0 || (axes & AxisBit(axis)) == 0) continue;
      Refuse("{} is {}, but this reduction has no result for the empty dim {}", self.name, ToString(self.shape), axis);
    }
  }
  frame.Add(problem, builder);
}

}  // namespace

void PlanReduceSum(const NamedView& self, const ReducedDims& dims, DType dtype, const NamedView& out,
                   PlanBuilder& builder) {
  CheckRowTensor(self, kNumberTypes);
  CheckRowTensor(out, kNumberTypes);
  CheckHasDtype(out, dtype);
  AddReduction(ReductionKind::kSum, 0, self, dims, out, builder);
}

void PlanMean(const NamedView& self, const ReducedDims& dims, DType dtype, const NamedView& out, PlanBuilder& builder) {
  CheckRowTensor(self);
  CheckRowTensor(out);
  CheckHasDtype(out, dtype);
  AddReduction(ReductionKind::kMean, 0, self, dims, out, builder);
}

void PlanVectorNorm(const NamedView& self, double power, const ReducedDims& dims, const NamedView& out,
                    PlanBuilder& builder) {
  CheckRowTensor(self);
  CheckRowTensor(out);
  if (std::isnan(power)) Refuse("pScalar is NaN, expected a number or an infinity");
  AddReduction(ReductionKind::kNorm, power, self, dims, out, builder);
}

void PlanArgMax(const NamedView& self, int64_t dim, bool keeps_dim, const NamedView& out, PlanBuilder& builder) {
  CheckRowTensor(self, kNonBoolTypes);
  CheckRowTensor(out, std::array{DType::kInt32, DType::kInt64});
  const int64_t axis = WrappedAxis(dim, "dim", self);
  if (out.type == DType::kInt32 && self.rank() > 0 && self.shape[axis] - 1 > INT32_MAX) {
    Refuse("{} is INT32, which cannot hold the indices of a dim of {}", out.name, self.shape[axis]);
  }
  AddReduction(ReductionKind::kArgMax, 0, self, {{axis}, "dim", keeps_dim}, out, builder);
}

void PlanCumsum(const NamedView& self, int64_t dim, DType dtype, const NamedView& out, PlanBuilder& builder) {
  CheckRowTensor(self, kNonBoolTypes);
  const RowFrame frame(self.shape, AxisBit(WrappedAxis(dim, "dim", self)));
  CheckRowOutput(out, self.shape, "self's shape", kNonBoolTypes);
  CheckHasDtype(out, dtype);
  builder.plan().rules = Rules::kElementwiseOperator;
  ScanProblem problem{frame.Spread(self), frame.Spread(out)};
  if (!self.empty()) frame.Add(problem, builder);
}

void PlanArgsort(const NamedView& self, int64_t dim, bool descending, const NamedView& out, PlanBuilder& builder) {
  CheckRowTensor(self, kNonBoolTypes);
  const RowFrame frame(self.shape, AxisBit(WrappedAxis(dim, "dim", self)));
  CheckRowOutput(out, self.shape, "self's shape", std::array{DType::kInt64});
  SortProblem problem{descending, frame.Spread(self), frame.Spread(out)};
  if (!self.empty()) frame.Add(problem, builder);
}

}  // namespace foothill
