#include "support/exact_numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "acl/acl.h"

namespace foothill::test::exact {
namespace {

bool HasNoSign(aclDataType type) {
  return type == ACL_UINT8 || type == ACL_UINT16 || type == ACL_UINT32 || type == ACL_UINT64;
}

Whole NumbersOf(aclDataType type) { return Whole{1} << (8 * aclDataTypeSize(type)); }
Whole LowestOf(aclDataType type) { return HasNoSign(type) ? 0 : -NumbersOf(type) / 2; }

}  // namespace

int KindRank(aclDataType type) {
  if (type == ACL_FLOAT || type == ACL_FLOAT16 || type == ACL_BF16 || type == ACL_DOUBLE) return 2;
  return type == ACL_BOOL ? 0 : 1;
}

Whole Wrapped(aclDataType type, Whole number) {
  if (type == ACL_BOOL) return number != 0 ? 1 : 0;
  return ((number - LowestOf(type)) & (NumbersOf(type) - 1)) + LowestOf(type);
}

Real ReadNumber(const std::byte* from, aclDataType type) {
  if (IsReal(type) && type != ACL_DOUBLE) return Decode(from, type);
  uint64_t bits = 0;
  std::memcpy(&bits, from, aclDataTypeSize(type));
  if (type == ACL_DOUBLE) return std::bit_cast<double>(bits);
  return static_cast<Real>(Wrapped(type, bits));
}

Real CastNumber(Real number, aclDataType from, aclDataType to) {
  if (to == ACL_BOOL) return number != 0 ? 1 : 0;
  if (to == ACL_DOUBLE) return static_cast<double>(number);
  if (IsReal(to)) return RoundTo(to, static_cast<float>(number));
  if (!IsReal(from)) return static_cast<Real>(Wrapped(to, static_cast<Whole>(number)));
  if (std::isnan(number)) return 0;
  return std::clamp(std::trunc(number), static_cast<Real>(LowestOf(to)),
                    static_cast<Real>(LowestOf(to) + NumbersOf(to) - 1));
}

void WriteNumber(Real number, aclDataType type, std::byte* to) {
  if (IsReal(type) && type != ACL_DOUBLE) return Encode(static_cast<double>(number), type, to);
  const auto bits = type == ACL_DOUBLE ? std::bit_cast<uint64_t>(static_cast<double>(number))
                                       : static_cast<uint64_t>(static_cast<Whole>(number));
  std::memcpy(to, &bits, aclDataTypeSize(type));
}

void DrawNumber(aclDataType type, bool any_size, Random& random, std::byte* to) {
  const int64_t choice = random.Between(0, 99);
  Real number = 0;
  if (choice < (IsReal(type) ? 15 : 50)) {
    number = random.Between(-2, 3);
  } else if (!IsReal(type)) {
    number = choice < 55 ? static_cast<Real>(LowestOf(type)) : random.Between(INT64_MIN, INT64_MAX);
  } else if (choice < 18) {
    number = random.OneOf<double>({-0.0, INFINITY, -INFINITY, NAN});
  } else if (choice < 35 && any_size) {
    number = std::ldexp(random.Normal(), static_cast<int>(random.Between(-150, 127)));
  } else {
    number = random.Normal() * random.OneOf<double>({1, 1, 1e-4, 40, 3000});
  }
  WriteNumber(number, type, to);
}

}  // namespace foothill::test::exact
