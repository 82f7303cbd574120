// The elementwise operators. This table makes their doors, their tests and their fuzzer.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/dtype_lists.h"
#include "core/elementwise_functors.h"

// ROW(name, functor, types of its tensors, (role, parameter)...). The functor takes the parameters in this order,
// without an output or a mode.
// clang-format off
#define FOOTHILL_ELEMENTWISE_OPERATORS(ROW) \
  ROW(Abs, Abs, kNonBoolTypes, (Input, self), (Output, out)) \
  ROW(Neg, Neg, kNonBoolTypes, (Input, self), (Output, out)) \
  ROW(InplaceNeg, Neg, kNonBoolTypes, (InPlace, selfRef)) \
  ROW(Sign, Sign, kNumberTypes, (Input, self), (Output, result)) \
  ROW(Sqrt, Sqrt, kNumberTypes, (Input, self), (Output, out)) \
  ROW(InplaceSqrt, Sqrt, kFloatTypes, (InPlace, selfRef)) \
  ROW(Exp, Exp, kNumberTypes, (Input, self), (Output, out)) \
  ROW(InplaceExp, Exp, kFloatTypes, (InPlace, selfRef)) \
  ROW(Log, Log, kNumberTypes, (Input, self), (Output, out)) \
  ROW(InplaceLog, Log, kFloatTypes, (InPlace, selfRef)) \
  ROW(Sin, Sin, kNumberTypes, (Input, self), (Output, out)) \
  ROW(InplaceSin, Sin, kFloatTypes, (InPlace, selfRef)) \
  ROW(Cos, Cos, kNumberTypes, (Input, self), (Output, out)) \
  ROW(InplaceCos, Cos, kFloatTypes, (InPlace, selfRef)) \
  ROW(Tanh, Tanh, kNumberTypes, (Input, self), (Output, out)) \
  ROW(InplaceTanh, Tanh, kFloatTypes, (InPlace, selfRef)) \
  ROW(Sigmoid, Sigmoid, kNumberTypes, (Input, self), (Output, out)) \
  ROW(InplaceSigmoid, Sigmoid, kFloatTypes, (InPlace, selfRef)) \
  ROW(Silu, Silu, kFloatTypes, (Input, self), (Output, out)) \
  ROW(Relu, Relu, kNonBoolTypes, (Input, self), (Output, out)) \
  ROW(InplaceRelu, Relu, kNonBoolTypes, (InPlace, selfRef)) \
  ROW(Hardsigmoid, Hardsigmoid, kFloatTypes, (Input, self), (Output, out)) \
  ROW(InplaceHardsigmoid, Hardsigmoid, kFloatTypes, (InPlace, selfRef)) \
  ROW(Hardswish, Hardswish, kFloatTypes, (Input, self), (Output, out)) \
  ROW(InplaceHardswish, Hardswish, kFloatTypes, (InPlace, selfRef)) \
  ROW(Gelu, GeluTanh, kFloatTypes, (Input, self), (Output, out)) \
  ROW(GeluV2, GeluErf, kFloatTypes, (Input, x), (Approximation, approximate), (Output, y)) \
  ROW(Elu, Elu, kFloatTypes, \
      (Input, self), (Coefficient, alpha), (Coefficient, scale), (Coefficient, inputScale), (Output, out)) \
  ROW(InplaceElu, Elu, kFloatTypes, \
      (InPlace, selfRef), (Coefficient, alpha), (Coefficient, scale), (Coefficient, inputScale)) \
  ROW(LeakyRelu, LeakyRelu, kFloatTypes, (Input, self), (Coefficient, negativeSlope), (Output, out)) \
  ROW(InplaceLeakyRelu, LeakyRelu, kFloatTypes, (InPlace, selfRef), (Coefficient, negativeSlope)) \
  ROW(Softplus, Softplus, kFloatTypes, (Input, self), (Coefficient, beta), (Coefficient, threshold), (Output, out)) \
  ROW(Threshold, Threshold, kNonBoolTypes, (Input, self), (Value, threshold), (Value, value), (Output, out)) \
  ROW(InplaceThreshold, Threshold, kNonBoolTypes, (InPlace, selfRef), (Value, threshold), (Value, value)) \
  ROW(Clamp, Clamp, kNonBoolTypes, \
      (Input, self), (LowerBound, clipValueMin), (UpperBound, clipValueMax), (Output, out)) \
  ROW(ClampMin, Max, kNonBoolTypes, (Input, self), (LowerBound, clipValueMin), (Output, out)) \
  ROW(ClampMax, Min, kNonBoolTypes, (Input, self), (UpperBound, clipValueMax), (Output, out)) \
  ROW(InplaceClampMax, Min, kNonBoolTypes, (InPlace, selfRef), (UpperBound, clipValueMax)) \
  ROW(ClampMinTensor, Max, kNonBoolTypes, (Input, self), (Input, clipValueMin), (Output, out)) \
  ROW(InplaceClampMinTensor, Max, kNonBoolTypes, (InPlace, selfRef), (Input, clipValueMin)) \
  ROW(ClampMaxTensor, Min, kNonBoolTypes, (Input, self), (Input, max), (Output, out)) \
  ROW(InplaceClampMaxTensor, Min, kNonBoolTypes, (InPlace, selfRef), (Input, max)) \
  ROW(Add, Add, kNumberTypes, (Input, self), (Input, other), (Coefficient, alpha), (Output, out)) \
  ROW(InplaceAdd, Add, kNumberTypes, (ConstInPlace, selfRef), (Input, other), (Coefficient, alpha)) \
  ROW(Adds, Add, kNumberTypes, (Input, self), (Scalar, other), (Coefficient, alpha), (Output, out)) \
  ROW(InplaceAdds, Add, kNumberTypes, (ConstInPlace, selfRef), (Scalar, other), (Coefficient, alpha)) \
  ROW(Sub, Sub, kNumberTypes, (Input, self), (Input, other), (Coefficient, alpha), (Output, out)) \
  ROW(InplaceSub, Sub, kNumberTypes, (InPlace, selfRef), (Input, other), (Coefficient, alpha)) \
  ROW(Subs, Sub, kNumberTypes, (Input, self), (Scalar, other), (Coefficient, alpha), (Output, out)) \
  ROW(InplaceSubs, Sub, kNumberTypes, (InPlace, selfRef), (Scalar, other), (Coefficient, alpha)) \
  ROW(Mul, Mul, kNumberTypes, (Input, self), (Input, other), (Output, out)) \
  ROW(InplaceMul, Mul, kNumberTypes, (InPlace, selfRef), (Input, other)) \
  ROW(Muls, Mul, kNumberTypes, (Input, self), (Scalar, other), (Output, out)) \
  ROW(InplaceMuls, Mul, kNumberTypes, (InPlace, selfRef), (Scalar, other)) \
  ROW(Div, Div, kNumberTypes, (Input, self), (Input, other), (Output, out)) \
  ROW(InplaceDiv, Div, kNumberTypes, (InPlace, selfRef), (Input, other)) \
  ROW(Divs, Div, kNumberTypes, (Input, self), (Scalar, other), (Output, out)) \
  ROW(InplaceDivs, Div, kFloatTypes, (InPlace, selfRef), (Scalar, other)) \
  ROW(DivMod, Div, kNonBoolTypes, (Input, self), (Input, other), (Rounding, mode), (Output, out)) \
  ROW(InplaceDivMod, Div, kNonBoolTypes, (InPlace, selfRef), (Input, other), (Rounding, mode)) \
  ROW(DivMods, Div, kNonBoolTypes, (Input, self), (Scalar, other), (Rounding, mode), (Output, out)) \
  ROW(InplaceDivMods, Div, kNonBoolTypes, (InPlace, selfRef), (Scalar, other), (Rounding, mode)) \
  ROW(PowScalarTensor, Pow, kNumberTypes, (Scalar, self), (Input, exponent), (ConstOutput, out)) \
  ROW(PowTensorScalar, Pow, kNumberTypes, (Input, self), (Scalar, exponent), (ConstOutput, out)) \
  ROW(InplacePowTensorScalar, Pow, kNumberTypes, (ConstInPlace, self), (Scalar, exponent)) \
  ROW(PowTensorTensor, Pow, kNumberTypes, (Input, self), (Input, exponent), (Output, out)) \
  ROW(InplacePowTensorTensor, Pow, kNumberTypes, (InPlace, selfRef), (Input, exponent)) \
  ROW(EqTensor, Equal, kNumberTypes, (Input, self), (Input, other), (Output, out)) \
  ROW(InplaceEqTensor, Equal, kNumberTypes, (ConstInPlace, selfRef), (Input, other)) \
  ROW(GtScalar, Greater, kComparedTypes, (Input, self), (Scalar, other), (Output, out)) \
  ROW(InplaceGtScalar, Greater, kComparedTypes, (InPlace, selfRef), (Scalar, other)) \
  ROW(LogicalNot, IsZero, kComparedTypes, (Input, self), (Output, out)) \
  ROW(InplaceLogicalNot, IsZero, kComparedTypes, (InPlace, selfRef)) \
  ROW(Addcdiv, Addcdiv, kFloatTypes, \
      (Input, self), (Input, tensor1), (Input, tensor2), (Coefficient, value), (Output, out)) \
  ROW(InplaceAddcdiv, Addcdiv, kFloatTypes, \
      (InPlace, selfRef), (Input, tensor1), (Input, tensor2), (Coefficient, value)) \
  ROW(InplaceMaskedFillScalar, MaskedFill, kNumberTypes, (InPlace, selfRef), (Mask, mask), (Value, value))
// clang-format on

// EACH(role, parameter) for each of a row's parameters.
#define FOOTHILL_PARAMETERS(EACH, first, ...) EACH first __VA_OPT__(FOOTHILL_PARAMETERS_2(EACH, __VA_ARGS__))
#define FOOTHILL_PARAMETERS_2(EACH, first, ...) EACH first __VA_OPT__(FOOTHILL_PARAMETERS_3(EACH, __VA_ARGS__))
#define FOOTHILL_PARAMETERS_3(EACH, first, ...) EACH first __VA_OPT__(FOOTHILL_PARAMETERS_4(EACH, __VA_ARGS__))
#define FOOTHILL_PARAMETERS_4(EACH, first, ...) EACH first __VA_OPT__(EACH __VA_ARGS__)

namespace foothill {

inline constexpr size_t kMostElementwiseParameters = 5;

enum class Role : uint8_t {
  // Tensors.
  kInput,
  kMask,  // an input that must be BOOL
  kInPlace,
  kConstInPlace,  // where the prototype says const
  kOutput,
  kConstOutput,
  // Scalars that take part in promotion.
  kScalar,      // wraps into a promoted integer type
  kLowerBound,  // must lie in that type's range. Of two bounds, one may be null
  kUpperBound,
  // Scalars that do not.
  kCoefficient,  // must be whole for an integer type, and wraps
  kValue,        // is truncated for an integer type, and must lie in its range
  // Modes: numbers that choose the functor.
  kRounding,
  kApproximation,
};

constexpr bool IsTensor(Role role) { return role <= Role::kConstOutput; }
constexpr bool IsMode(Role role) { return role >= Role::kRounding; }
constexpr bool IsScalar(Role role) { return !IsTensor(role) && !IsMode(role); }
constexpr bool IsBound(Role role) { return role == Role::kLowerBound || role == Role::kUpperBound; }
constexpr bool IsRead(Role role) { return role <= Role::kConstInPlace || IsScalar(role); }
constexpr bool IsWritten(Role role) { return role >= Role::kInPlace && IsTensor(role); }

struct ElementwiseParameter {
  Role role;
  std::string_view name;
};

struct ElementwiseRow {
  std::string_view name;
  ElementwiseFunctor functor;  // in mode 0
  std::span<const DType> types;
  std::span<const ElementwiseParameter> parameters;

  constexpr bool MayOmit(Role role) const {
    return IsBound(role) && std::ranges::count_if(parameters, IsBound, &ElementwiseParameter::role) == 2;
  }
};

#define FOOTHILL_ENUMERATOR(name, ...) k##name,
enum class ElementwiseOperator : uint8_t { FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_ENUMERATOR) };
#undef FOOTHILL_ENUMERATOR

#define FOOTHILL_PARAMETER(role, name) ElementwiseParameter{Role::k##role, #name},
#define FOOTHILL_PARAMETER_LIST(name, functor, types, ...) \
  inline constexpr std::array kParametersOf##name = {FOOTHILL_PARAMETERS(FOOTHILL_PARAMETER, __VA_ARGS__)};
#define FOOTHILL_ROW(name, functor, types, ...) \
  ElementwiseRow{"aclnn" #name, ElementwiseFunctor::k##functor, types, kParametersOf##name},
FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_PARAMETER_LIST)
inline constexpr std::array kElementwiseRows = {FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_ROW)};
#undef FOOTHILL_ROW
#undef FOOTHILL_PARAMETER_LIST
#undef FOOTHILL_PARAMETER

constexpr const ElementwiseRow& RowOf(ElementwiseOperator op) { return kElementwiseRows[static_cast<size_t>(op)]; }

}  // namespace foothill
