// Bit-level conversions behind op::fp16_t and op::bfloat16. Not part of the interface.
#ifndef FOOTHILL_ACLNN_FLOAT_BITS_H
#define FOOTHILL_ACLNN_FLOAT_BITS_H

#include <stdint.h>

#include <cmath>
#include <cstring>

namespace op {
namespace detail {

// Rounds to the nearest value of a 16-bit IEEE format, ties to even. Starting from a double spares the caller a
// second rounding through float.
template <int FractionBits>
inline uint16_t RoundToBits(double number) {
  const int bias = (1 << (14 - FractionBits)) - 1;
  const uint64_t infinity = uint64_t{0x7FFF} >> FractionBits << FractionBits;
  uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof bits);
  const uint64_t sign = bits >> 63 << 15;
  if (std::isnan(number)) return static_cast<uint16_t>(infinity | (1U << (FractionBits - 1)));

  const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1023 + bias;
  const int dropped = 52 - FractionBits + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 53) return static_cast<uint16_t>(sign);
  const uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
  // The leading 1, and any carry out of the fraction, land in the exponent field.
  const uint64_t magnitude = (static_cast<uint64_t>(exponent < 1 ? 0 : exponent - 1) << FractionBits) + rounded;
  return static_cast<uint16_t>(sign | (magnitude < infinity ? magnitude : infinity));
}

inline uint16_t ToHalfBits(double number) { return RoundToBits<10>(number); }
inline uint16_t ToBfloatBits(double number) { return RoundToBits<7>(number); }

inline float FromFloatBits(uint32_t bits) {
  float number = 0;
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

inline float FromBfloatBits(uint16_t bits) { return FromFloatBits(uint32_t{bits} << 16); }

inline float FromHalfBits(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFU;
  const uint32_t rebias = magnitude >= 0x7C00U ? 0x70000000U : 0x38000000U;
  const float number =
      magnitude < 0x400U ? static_cast<float>(magnitude) / 16777216.0F : FromFloatBits((magnitude << 13) + rebias);
  return std::copysign(number, FromBfloatBits(bits));
}

}  // namespace detail
}  // namespace op

#endif
