// The sets of types that families of operators take.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "core/dtype.h"

namespace foothill {

template <size_t kCount, class... More>
constexpr auto TypesAnd(const std::array<DType, kCount>& types, More... more) {
  std::array<DType, kCount + sizeof...(More)> all{};
  std::ranges::copy(std::array{more...}, std::ranges::copy(types, all.begin()).out);
  return all;
}

inline constexpr std::array kFloatTypes = {DType::kFloat32, DType::kFloat16, DType::kBfloat16};
inline constexpr std::array kNonBoolTypes =
    TypesAnd(kFloatTypes, DType::kInt8, DType::kUint8, DType::kInt16, DType::kInt32, DType::kInt64);
inline constexpr std::array kNumberTypes = TypesAnd(kNonBoolTypes, DType::kBool);
inline constexpr std::array kComparedTypes = TypesAnd(kNumberTypes, DType::kUint16, DType::kUint32, DType::kUint64);
inline constexpr std::array kConvertedTypes = TypesAnd(kComparedTypes, DType::kFloat64);
// For operators that only move bits.
inline constexpr std::array kMovedTypes = TypesAnd(kConvertedTypes, DType::kComplex32, DType::kComplex64,
                                                   DType::kHifloat8, DType::kFloat8E5M2, DType::kFloat8E4M3);

}  // namespace foothill
