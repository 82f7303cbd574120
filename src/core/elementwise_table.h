// The elementwise operators. This table makes their doors, their kernels, their tests and their fuzzer.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/dtype.h"

// ROW(name, functor, types of its tensors, promotion, (role, parameter)...). The functor, in
// backend/elementwise/functors.h, takes the parameters in this order, without an Output.
// clang-format off
#define FOOTHILL_ELEMENTWISE_OPERATORS(ROW) \
  ROW(Add,         Add,  kNumberTypes, kCommon, (Input, self), (Input, other), (Coefficient, alpha), (Output, out)) \
  ROW(Adds,        Add,  kNumberTypes, kCommon, (Input, self), (Scalar, other), (Coefficient, alpha), (Output, out)) \
  ROW(InplaceAdd,  Add,  kNumberTypes, kCommon, (ConstInPlace, selfRef), (Input, other), (Coefficient, alpha)) \
  ROW(InplaceAdds, Add,  kNumberTypes, kCommon, (ConstInPlace, selfRef), (Scalar, other), (Coefficient, alpha)) \
  ROW(Mul,         Mul,  kNumberTypes, kCommon, (Input, self), (Input, other), (Output, out)) \
  ROW(Muls,        Mul,  kNumberTypes, kCommon, (Input, self), (Scalar, other), (Output, out)) \
  ROW(InplaceMul,  Mul,  kNumberTypes, kCommon, (InPlace, selfRef), (Input, other)) \
  ROW(InplaceMuls, Mul,  kNumberTypes, kCommon, (InPlace, selfRef), (Scalar, other)) \
  ROW(Silu,        Silu, kFloatTypes,  kFloat,  (Input, self), (Output, out))
// clang-format on

// EACH(role, parameter) for each of a row's parameters.
#define FOOTHILL_PARAMETERS(EACH, first, ...) EACH first __VA_OPT__(FOOTHILL_PARAMETERS_2(EACH, __VA_ARGS__))
#define FOOTHILL_PARAMETERS_2(EACH, first, ...) EACH first __VA_OPT__(FOOTHILL_PARAMETERS_3(EACH, __VA_ARGS__))
#define FOOTHILL_PARAMETERS_3(EACH, first, ...) EACH first __VA_OPT__(FOOTHILL_PARAMETERS_4(EACH, __VA_ARGS__))
#define FOOTHILL_PARAMETERS_4(EACH, first, ...) EACH first __VA_OPT__(EACH __VA_ARGS__)

namespace foothill {

enum class Role : uint8_t {
  kInput,
  kOutput,
  kInPlace,       // an input, and the output
  kConstInPlace,  // the same, where the prototype says const
  kScalar,        // takes part in promotion
  kCoefficient,   // a scalar that does not: it must suit the promoted type
};

constexpr bool IsScalar(Role role) { return role == Role::kScalar || role == Role::kCoefficient; }
constexpr bool IsRead(Role role) { return role != Role::kOutput; }
constexpr bool IsWritten(Role role) { return role != Role::kInput && !IsScalar(role); }

enum class Promotion : uint8_t {
  kCommon,  // as torch.result_type
  kFloat,   // the same, but float32 in place of an integer or bool. The functor never sees integers
};

inline constexpr std::array kFloatTypes = {DType::kFloat32, DType::kFloat16, DType::kBfloat16};
inline constexpr std::array kNumberTypes = {DType::kFloat32, DType::kFloat16, DType::kBfloat16,
                                            DType::kInt8,    DType::kUint8,   DType::kInt16,
                                            DType::kInt32,   DType::kInt64,   DType::kBool};

struct ElementwiseParameter {
  Role role;
  std::string_view name;
};

struct ElementwiseRow {
  std::string_view name;
  std::string_view functor;
  std::span<const DType> types;
  Promotion promotion;
  std::span<const ElementwiseParameter> parameters;

  constexpr size_t inputs() const { return std::ranges::count_if(parameters, IsRead, &ElementwiseParameter::role); }
};

#define FOOTHILL_ENUMERATOR(name, ...) k##name,
enum class ElementwiseOperator : uint8_t { FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_ENUMERATOR) };
#undef FOOTHILL_ENUMERATOR

#define FOOTHILL_PARAMETER(role, name) ElementwiseParameter{Role::k##role, #name},
#define FOOTHILL_PARAMETER_LIST(name, functor, types, promotion, ...) \
  inline constexpr std::array kParametersOf##name = {FOOTHILL_PARAMETERS(FOOTHILL_PARAMETER, __VA_ARGS__)};
#define FOOTHILL_ROW(name, functor, types, promotion, ...) \
  ElementwiseRow{"aclnn" #name, #functor, types, Promotion::promotion, kParametersOf##name},
FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_PARAMETER_LIST)
inline constexpr std::array kElementwiseRows = {FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_ROW)};
#undef FOOTHILL_ROW
#undef FOOTHILL_PARAMETER_LIST
#undef FOOTHILL_PARAMETER

constexpr const ElementwiseRow& RowOf(ElementwiseOperator op) { return kElementwiseRows[static_cast<size_t>(op)]; }

}  // namespace foothill
