#include "ops/elementwise/elementwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "ops/elementwise/promotion.h"

namespace foothill {
namespace {

void CheckElementwiseTensor(const TensorView& tensor, std::string_view name, const ElementwiseRow& row) {
  CheckTypeAmong(tensor, name, row.types);
  if (tensor.rank() > ElementwiseProblem::kHighestRank) {
    Refuse("{} is {}, expected at most {} dims", name, ToString(tensor.shape), ElementwiseProblem::kHighestRank);
  }
}

// `shape` is that of the inputs before this one.
void BroadcastWith(const TensorView& tensor, std::string_view name, Dims& shape) {
  Dims both = shape;
  if (tensor.shape.size() > both.size()) both.insert(both.begin(), tensor.shape.size() - both.size(), 1);
  auto dim = both.end() - tensor.rank();
  for (const int64_t own : tensor.shape) {
    if (own != 1 && *dim != 1 && own != *dim) {
      Refuse("{} is {}, which does not broadcast with {}: counted from the last, dims must be equal or 1", name,
             ToString(tensor.shape), ToString(shape));
    }
    if (own != 1) *dim = own;
    ++dim;
  }
  shape = std::move(both);
}

void ExpandTo(const Dims& shape, TensorView& tensor) {
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 1) tensor.strides[axis] = 0;
  }
  tensor.strides.insert(tensor.strides.begin(), shape.size() - tensor.shape.size(), 0);
  tensor.shape = shape;
}

// Some callers make every scalar a float, so a whole one passes for an integer.
ScalarValue CoefficientFor(DType promoted, ScalarValue scalar, std::string_view name, const Policy& policy) {
  if (IsFloat(promoted)) return scalar;
  if (IsFloat(scalar.type)) {
    if (std::trunc(scalar.real) != scalar.real || std::abs(scalar.real) >= 0x1p63) {
      Refuse("{} is {}, expected a whole number below 2^63, because the inputs promote to {}", name, ToString(scalar),
             NameOf(promoted));
    }
    policy.Unportable(fmt::format("{} is a float and the inputs are not, which Ascend may refuse", name));
    scalar.integer = static_cast<int64_t>(scalar.real);
  }
  if (promoted == DType::kBool) scalar.integer = scalar.integer != 0 ? 1 : 0;
  return scalar;
}

DType PromotedType(const ElementwiseRow& row, std::span<const TensorOrScalar> arguments) {
  TypePromotion promotion;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Role role = row.parameters[index].role;
    if (!IsRead(role) || role == Role::kCoefficient) continue;
    std::visit([&](const auto& input) { promotion.Include(input); }, arguments[index]);
  }
  return row.promotion == Promotion::kFloat && !IsFloat(promotion.type()) ? DType::kFloat32 : promotion.type();
}

}  // namespace

void PlanElementwise(ElementwiseOperator op, std::span<const TensorOrScalar> arguments, PlanBuilder& builder) {
  const ElementwiseRow& row = RowOf(op);
  Dims shape;
  size_t written = 0;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const auto& [role, name] = row.parameters[index];
    if (IsScalar(role)) continue;
    const auto& tensor = std::get<TensorView>(arguments[index]);
    CheckElementwiseTensor(tensor, name, row);
    if (IsRead(role)) BroadcastWith(tensor, name, shape);
    if (IsWritten(role)) written = index;
  }

  ElementwiseProblem problem{op, PromotedType(row, arguments), std::get<TensorView>(arguments[written])};
  const std::string_view output_name = row.parameters[written].name;
  if (!CanConvert(problem.promoted, problem.output.type)) {
    Refuse("{} is {}, but the inputs promote to {}: a float cannot be converted to an integer, nor either to BOOL",
           output_name, NameOf(problem.output.type), NameOf(problem.promoted));
  }
  CheckShape(problem.output, output_name, shape, "the shape that the inputs broadcast to");
  CheckWritable(problem.output, output_name);

  for (size_t index = 0; index < arguments.size(); ++index) {
    const auto& [role, name] = row.parameters[index];
    if (!IsRead(role)) continue;
    TensorOrScalar& input = problem.inputs.emplace_back(arguments[index]);
    if (!IsScalar(role)) ExpandTo(shape, std::get<TensorView>(input));
    if (role == Role::kCoefficient) {
      input = CoefficientFor(problem.promoted, std::get<ScalarValue>(input), name, builder.policy());
    }
  }
  builder.plan().rules = Rules::kElementwiseOperator;
  if (!problem.output.empty()) builder.Add(std::move(problem));
}

}  // namespace foothill
