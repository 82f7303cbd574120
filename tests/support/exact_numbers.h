// Elements of every real type, as numbers that lose nothing.
#pragma once

#include "support/numbers.h"

namespace foothill::test::exact {

using Real = long double;  // holds every int64, uint64 and double
using Whole = __int128_t;

// 0 for bool, 1 for the integers and 2 for the floats.
int KindRank(aclDataType type);
inline bool IsReal(aclDataType type) { return KindRank(type) == 2; }

// The number of this integer or bool type that stands for `number`.
Whole Wrapped(aclDataType type, Whole number);

Real ReadNumber(const std::byte* from, aclDataType type);

// What a cast makes of a number of the type `from`.
Real CastNumber(Real number, aclDataType from, aclDataType to);

// Small, large and special numbers. With `any_size`, some floats come from all of float32's range.
void DrawNumber(aclDataType type, bool any_size, Random& random, std::byte* to);

// For a number that the type holds, or a float that it rounds.
void WriteNumber(Real number, aclDataType type, std::byte* to);

}  // namespace foothill::test::exact
