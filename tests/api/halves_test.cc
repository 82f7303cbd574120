#include <cmath>
#include <sstream>

#include "aclnn/opdev/bfloat16.h"
#include "support/device.h"
#include "support/numbers.h"

namespace foothill::test {
namespace {

double ValueOfBits(uint16_t bits, aclDataType type) { return Decode(reinterpret_cast<const std::byte*>(&bits), type); }

// Every finite number of the type, the tie above it, and the doubles to either side of that tie.
template <class ToBits, class FromBits>
void ExpectExactConversions(aclDataType type, uint16_t infinity, const ToBits& to_bits, const FromBits& from_bits) {
  for (uint16_t magnitude = 0; magnitude < infinity; ++magnitude) {
    const double value = ValueOfBits(magnitude, type);
    const double gap =
        magnitude + 1 < infinity ? ValueOfBits(magnitude + 1, type) - value : value - ValueOfBits(magnitude - 1, type);
    const double tie = value + gap / 2;
    for (const auto& [sign, sign_bit] : {std::pair{1.0, 0}, {-1.0, 0x8000}}) {
      const int bits = magnitude + sign_bit;
      ASSERT_EQ(from_bits(bits), sign * value);
      ASSERT_EQ(to_bits(sign * value), bits);
      ASSERT_EQ(to_bits(sign * std::nextafter(tie, 0)), bits);
      ASSERT_EQ(to_bits(sign * tie), bits + bits % 2);
      ASSERT_EQ(to_bits(sign * std::nextafter(tie, INFINITY)), bits + 1);
    }
  }
  EXPECT_EQ(to_bits(INFINITY), infinity);
  EXPECT_EQ(from_bits(infinity), INFINITY);
  EXPECT_TRUE(std::isnan(from_bits(to_bits(NAN))));
}

TEST(Halves, Float16RoundsToNearestEven) {
  ExpectExactConversions(
      ACL_FLOAT16, 0x7C00, [](double value) { return op::fp16_t(value).val; },
      [](uint16_t bits) { return op::fp16_t(bits).toDouble(); });
}

TEST(Halves, Bfloat16RoundsToNearestEven) {
  ExpectExactConversions(
      ACL_BF16, 0x7F80, [](double value) { return op::bfloat16(value).value; },
      [](uint16_t bits) { return static_cast<float>(op::bfloat16(bits, op::bfloat16::from_bits())); });
  EXPECT_EQ(op::bfloat16(NAN).value, 0x7FC0);
}

TEST(Halves, ActLikeNumbers) {
  op::fp16_t half = uint16_t{0x4000};
  EXPECT_EQ(half.toFloat(), 2);
  half = uint16_t{3};
  EXPECT_EQ((half * half - op::fp16_t(0.5)).toFloat(), 8.5);
  EXPECT_TRUE(half > 2 && half <= op::fp16_t(3));
  EXPECT_EQ(op::fp16_t(300).toInt8(), 127);
  EXPECT_EQ(op::fp16_t(-1e6).IsInf(), -1);
  std::ostringstream text;
  text << op::bfloat16(half) / op::bfloat16(-2);
  EXPECT_EQ(text.str(), "-1.5");
}

TEST(Halves, TheCFunctionsSaturate) {
  EXPECT_EQ(aclFloatToFloat16(1.5F), 0x3E00);
  EXPECT_EQ(aclFloatToFloat16(-INFINITY), 0xFBFF);
  EXPECT_EQ(aclFloatToFloat16(NAN), 0x7BFF);
  EXPECT_EQ(aclFloat16ToFloat(0x3E00), 1.5);
  EXPECT_EQ(aclFloat16ToFloat(0x7C00), 65536);
}

}  // namespace
}  // namespace foothill::test
