#include "ops/elementwise/elementwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "ops/copy/parts.h"
#include "ops/elementwise/broadcast.h"
#include "ops/elementwise/promotion.h"
#include "ops/elementwise/scalars.h"

namespace foothill {
namespace {

ElementwiseFunctor FunctorOfMode(const ElementwiseParameter& parameter, int64_t mode) {
  using enum ElementwiseFunctor;
  if (parameter.role == Role::kApproximation) {
    if (mode != 0 && mode != 1) Refuse("{} is {}, expected 0 (erf) or 1 (tanh)", parameter.name, mode);
    return mode == 0 ? kGeluErf : kGeluTanh;
  }
  if (mode < 0 || mode > 2) Refuse("{} is {}, expected 0 (no rounding), 1 (trunc) or 2 (floor)", parameter.name, mode);
  return mode == 0 ? kDiv : mode == 1 ? kDivTrunc : kDivFloor;
}

ScalarValue ScalarInputOf(const ElementwiseParameter& parameter, const ScalarValue& scalar,
                          const ElementwiseProblem& problem, const Policy& policy) {
  const auto& [role, name] = parameter;
  const DType type = problem.promoted;
  if (scalar.type == DType::kUndefined) {
    return role == Role::kLowerBound ? ScalarValue{type, -INFINITY, INT64_MIN} : ScalarValue{type, INFINITY, INT64_MAX};
  }
  if (role == Role::kCoefficient) return CoefficientFor(type, scalar, name, policy);
  if (role != Role::kScalar) return ScalarHeldBy(type, scalar, name);
  return FactsOf(problem.functor).domain == Domain::kComparison ? ScalarComparedWith(type, scalar)
                                                                : ScalarWrappedInto(type, scalar);
}

// Where another functor is the right one for these types, or a faster one for this scalar.
void RefineFunctor(ElementwiseProblem& problem) {
  using enum ElementwiseFunctor;
  if (problem.functor == kGreater && problem.promoted == DType::kUint64) problem.functor = kGreaterUnsigned;
  if (problem.functor != kPow || !IsFloat(problem.promoted)) return;
  const auto* exponent = std::get_if<ScalarValue>(&problem.inputs[1]);
  if (exponent == nullptr) return;
  if (exponent->real == 2) {
    problem.functor = kMul;
    problem.inputs[1] = problem.inputs[0];
  } else if (exponent->real == 0.5) {
    problem.functor = kSqrt;
    problem.inputs.pop_back();
  }
}

}  // namespace

void PlanElementwise(const ElementwiseRow& row, std::span<const ElementwiseInput> arguments, PlanBuilder& builder) {
  ElementwiseFunctor functor = row.functor;
  TypePromotion promotion;
  Dims shape;
  size_t written = 0;
  int omitted = 0;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const auto& [role, name] = row.parameters[index];
    if (const auto* scalar = std::get_if<ScalarValue>(&arguments[index])) {
      if (IsMode(role)) functor = FunctorOfMode(row.parameters[index], scalar->integer);
      if (scalar->type == DType::kUndefined) {
        if (++omitted == 2) Fail(Fault::kNullArgument, "{} is null, and so is the other bound", name);
      } else if (role == Role::kScalar || IsBound(role)) {
        promotion.Include(*scalar);
      }
      continue;
    }
    const auto& tensor = std::get<TensorView>(arguments[index]);
    if (role == Role::kMask) CheckType(tensor, name, DType::kBool);
    CheckTypeAndRank(tensor, name, row.types);
    if (IsWritten(role)) written = index;
    if (!IsRead(role)) continue;
    BroadcastWith(tensor, name, shape);
    promotion.Include(tensor);
  }

  const Domain domain = FactsOf(functor).domain;
  const DType promoted = domain == Domain::kFloats && !IsFloat(promotion.type()) ? DType::kFloat32 : promotion.type();
  ElementwiseProblem problem{functor, promoted, std::get<TensorView>(arguments[written])};
  const std::string_view output_name = row.parameters[written].name;
  if (domain != Domain::kComparison && !CanConvert(promoted, problem.output.type)) {
    Refuse("{} is {}, but the inputs promote to {}: a float cannot be converted to an integer, nor either to BOOL",
           output_name, NameOf(problem.output.type), NameOf(promoted));
  }
  CheckShape(problem.output, output_name, shape, "the shape that the inputs broadcast to");
  CheckWritable(problem.output, output_name);

  problem.inputs.reserve(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    const ElementwiseParameter& parameter = row.parameters[index];
    if (IsScalar(parameter.role)) {
      problem.inputs.emplace_back(
          ScalarInputOf(parameter, std::get<ScalarValue>(arguments[index]), problem, builder.policy()));
    } else if (IsRead(parameter.role)) {
      ExpandTo(shape, std::get<TensorView>(problem.inputs.emplace_back(arguments[index])));
    }
  }
  RefineFunctor(problem);
  builder.plan().rules = Rules::kElementwiseOperator;
  if (!problem.output.empty()) builder.Add(std::move(problem));
}

void PlanGer(const TensorView& self, const TensorView& vec2, const TensorView& out, PlanBuilder& builder) {
  if (self.rank() != 1) Refuse("self is {}, expected 1 dim", ToString(self.shape));
  if (vec2.rank() != 1) Refuse("vec2 is {}, expected 1 dim", ToString(vec2.shape));
  static constexpr std::array<ElementwiseParameter, 3> kParameters = {
      {{Role::kInput, "self"}, {Role::kInput, "vec2"}, {Role::kOutput, "out"}}};
  const std::array<ElementwiseInput, 3> arguments = {WithAxis(self, 1, 1, 0), vec2, out};
  PlanElementwise({"aclnnGer", ElementwiseFunctor::kMul, kNumberTypes, kParameters}, arguments, builder);
}

// `out` holds the sum so far, so it must be none of the tensors.
void PlanSum(std::span<const TensorView> tensors, const TensorView& out, PlanBuilder& builder) {
  if (tensors.empty()) Refuse("tensors is empty, expected at least one");
  CheckTypeAndRank(out, "out", kNumberTypes);
  Dims shape;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const std::string name = fmt::format("tensors[{}]", index);
    CheckType(tensors[index], name, out.type);
    BroadcastWith(tensors[index], name, shape);
  }
  CheckShape(out, "out", shape, "the shape that the tensors broadcast to");
  CheckWritable(out, "out");
  if (out.empty()) return;
  const auto expanded = [&](TensorView tensor) {
    ExpandTo(shape, tensor);
    return tensor;
  };
  if (tensors.size() == 1) AddCopy(out, expanded(tensors[0]), builder);
  for (size_t index = 1; index < tensors.size(); ++index) {
    builder.Add(ElementwiseProblem{
        ElementwiseFunctor::kAdd,
        out.type,
        out,
        {index == 1 ? expanded(tensors[0]) : out, expanded(tensors[index]), ScalarValue{DType::kInt64, 1, 1}}});
  }
}

}  // namespace foothill
