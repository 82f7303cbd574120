#include "ops/solve/solve.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "ops/rows/row_frame.h"

namespace foothill {
namespace {

constexpr std::array kSolvedTypes = {DType::kFloat32};

// The dims before the last two, broadcast.
Dims SystemsOf(const NamedView& right, const NamedView& matrix) {
  Dims systems(std::max({right.rank(), matrix.rank(), int64_t{2}}) - 2, 1);
  for (const NamedView* tensor : {&right, &matrix}) {
    for (int64_t axis = 0; axis < tensor->rank() - 2; ++axis) {
      int64_t& dim = systems[std::ssize(systems) + 2 - tensor->rank() + axis];
      if (dim == 1) dim = tensor->shape[axis];
      if (tensor->shape[axis] == 1 || tensor->shape[axis] == dim) continue;
      Refuse("{} is {} and {} is {}, expected batch dims that broadcast", right.name, ToString(right.shape),
             matrix.name, ToString(matrix.shape));
    }
  }
  return systems;
}

Dims WithMatrixOf(Dims systems, const TensorView& tensor) {
  systems.push_back(tensor.shape[tensor.rank() - 2]);
  systems.push_back(tensor.shape.back());
  return systems;
}

MatrixBatch BatchOfMatrices(const RowFrame& frame, TensorView tensor) {
  const int64_t rank = tensor.rank() - 2;
  MatrixBatch matrices{{}, tensor.strides[rank], tensor.strides[rank + 1]};
  for (Dims* dims : {&tensor.shape, &tensor.strides}) dims->erase(dims->begin() + rank, dims->end());
  matrices.batch = frame.Spread(tensor);
  return matrices;
}

void CountBackwards(MatrixBatch& matrices, int64_t& stride, int64_t size) {
  matrices.batch.data += (size - 1) * stride * SizeOf(matrices.batch.type);
  stride = -stride;
}

}  // namespace

void PlanTriangularSolve(const NamedView& right, const NamedView& matrix, const TriangleForm& form,
                         const NamedView& solution, const NamedView& copy, PlanBuilder& builder) {
  for (const NamedView* tensor : {&right, &matrix}) {
    CheckRowTensor(*tensor, kSolvedTypes);
    if (tensor->rank() < 2) Refuse("{} is {}, expected at least 2 dims", tensor->name, ToString(tensor->shape));
  }
  const int64_t order = right.shape[right.rank() - 2];
  if (matrix.shape.back() != order || matrix.shape[matrix.rank() - 2] != order) {
    Refuse("{} is {}, expected square matrices with as many rows as {}, which is {}", matrix.name,
           ToString(matrix.shape), right.name, ToString(right.shape));
  }
  const Dims systems = SystemsOf(right, matrix);
  CheckRowOutput(solution, WithMatrixOf(systems, right), "self's shape, broadcast with A's batch", kSolvedTypes);
  CheckRowOutput(copy, WithMatrixOf(systems, matrix), "A's shape, broadcast with self's batch", kSolvedTypes);
  builder.plan().rules = Rules::kElementwiseOperator;
  if (copy.empty()) return;

  const RowOperand spread = RowFrame(copy.shape, 0).Spread(matrix);
  const Dims strides(spread.strides.begin(), spread.strides.begin() + copy.rank());
  builder.Add(CopyProblem{copy, {matrix.data, matrix.type, copy.shape, strides}});
  if (solution.empty()) return;

  const RowFrame frame(systems, 0);
  SolveProblem problem{order,
                       right.shape.back(),
                       form.unit_diagonal,
                       BatchOfMatrices(frame, matrix),
                       BatchOfMatrices(frame, right),
                       BatchOfMatrices(frame, solution)};
  if (form.transposed) std::swap(problem.lower.row_stride, problem.lower.column_stride);
  // With its equations and unknowns in reverse order, an upper triangle is a lower one.
  if (form.upper != form.transposed) {
    for (MatrixBatch* matrices : {&problem.lower, &problem.right, &problem.solution}) {
      CountBackwards(*matrices, matrices->row_stride, order);
    }
    CountBackwards(problem.lower, problem.lower.column_stride, order);
  }
  frame.Add(problem, builder);
}

}  // namespace foothill
