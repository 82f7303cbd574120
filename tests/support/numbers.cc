#include "support/numbers.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace foothill::test {
namespace {

struct Format {
  int fraction_bits;
  int bias;

  int unit() const { return 1 << fraction_bits; }
  int infinity() const { return (2 * bias + 1) * unit(); }
};

Format FormatOf(aclDataType type) { return type == ACL_FLOAT16 ? Format{10, 15} : Format{7, 127}; }

uint16_t Encode16(double value, Format format) {
  if (std::isnan(value)) return format.infinity() + format.unit() / 2;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (value == 0) return sign;
  if (std::ilogb(value) > format.bias) return sign + format.infinity();
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  const auto units = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent)));
  return sign + (exponent + format.bias - 1) * format.unit() + units;
}

double Decode16(uint16_t bits, Format format) {
  const int magnitude = bits % 0x8000;
  if (magnitude > format.infinity()) return NAN;
  const int exponent = std::max(magnitude / format.unit(), 1);
  const int units = magnitude - (exponent - 1) * format.unit();
  const double value =
      magnitude == format.infinity() ? INFINITY : std::ldexp(units, exponent - format.bias - format.fraction_bits);
  return bits >= 0x8000 ? -value : value;
}

template <class T>
void Put(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
T Get(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

}  // namespace

void Encode(double value, aclDataType type, std::byte* to) {
  switch (type) {
    case ACL_FLOAT: Put(static_cast<float>(value), to); break;
    case ACL_FLOAT16:
    case ACL_BF16: Put(Encode16(value, FormatOf(type)), to); break;
    case ACL_INT32:
    case ACL_UINT32: Put(static_cast<int32_t>(std::lrint(value)), to); break;
    default: Put(static_cast<uint8_t>(std::lrint(value)), to);
  }
}

double Decode(const std::byte* from, aclDataType type) {
  switch (type) {
    case ACL_FLOAT: return Get<float>(from);
    case ACL_FLOAT16:
    case ACL_BF16: return Decode16(Get<uint16_t>(from), FormatOf(type));
    case ACL_INT32:
    case ACL_UINT32: return Get<int32_t>(from);
    case ACL_INT8: return Get<int8_t>(from);
    default: return Get<uint8_t>(from);
  }
}

double RoundTo(aclDataType type, double value) {
  uint64_t storage = 0;
  Encode(value, type, reinterpret_cast<std::byte*>(&storage));
  return Decode(reinterpret_cast<const std::byte*>(&storage), type);
}

double RelativeL2(const std::vector<double>& actual, const std::vector<double>& expected) {
  if (actual.size() != expected.size()) return NAN;
  double error = 0;
  double norm = 0;
  for (size_t index = 0; index < actual.size(); ++index) {
    error += (actual[index] - expected[index]) * (actual[index] - expected[index]);
    norm += expected[index] * expected[index];
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

double AccuracyBound(aclDataType type) {
  if (type == ACL_FLOAT) return 2e-6;
  return type == ACL_BF16 ? 4e-3 : 6e-4;
}

}  // namespace foothill::test
