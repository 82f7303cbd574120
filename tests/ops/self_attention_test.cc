#include <cmath>

#include "support/device.h"
#include "support/self_attention_case.h"

namespace foothill::test {
namespace {

using MaskPattern = SelfAttentionCase::Pattern;

void ExpectSelfAttention(const SelfAttentionCase& config, Random& random, aclrtStream stream) {
  const SelfAttentionData data(config, random);
  AtbCall call(config.param, stream);
  ASSERT_OK(call.Run(data.inputs));
  ASSERT_EQ(call.output->shape(), data.output_shape);
  ASSERT_EQ(call.output->type(), config.type);
  const std::vector<double> output = call.output->Read();
  const bool int8 = config.param.quantType != AttentionParam::TYPE_QUANT_UNQUANT;
  if (!int8) {
    EXPECT_LE(RelativeL2(output, data.expected), AccuracyBound(config.type));
  }
  const double int8_bound = config.type == ACL_FLOAT16 ? 0x1p-8 : 0x1p-7;
  for (size_t index = 0; index < output.size(); ++index) {
    const double expected = data.expected[index];
    if (int8) {
      ASSERT_NEAR(output[index], expected, int8_bound * std::max(1.0, std::abs(expected)) + data.tie_slack[index]);
    } else if (expected == 0) {
      ASSERT_EQ(output[index], 0) << index;
    }
  }
}

// Two query heads on one key head.
SelfAttentionCase PlainSelfAttention(int mask_type, const Shape& query_lengths, const Shape& key_lengths) {
  SelfAttentionCase config;
  config.param.calcType = AttentionParam::PA_ENCODER;
  config.param.headNum = 2;
  config.param.kvHeadNum = 1;
  config.param.qkScale = 0.125;
  config.param.maskType = static_cast<AttentionParam::MaskType>(mask_type);
  config.query_lengths = query_lengths;
  config.key_lengths = key_lengths;
  return config;
}

// Each is a mask type, and for some a choice of shape.
enum class MaskForm : uint8_t {
  kNone,
  kShared,
  kBySequence,
  kRowBySequence,
  kBySequenceAndHead,
  kByHead,
  kCausalTable,
  kCompressedCausal,
  kLinearTable,
  kSqrtTable,
  kLeftAlignedTable,
  kLinearStrips,
  kSqrtStrips,
  kWindow,
  kCompressedWindow,
  kCount,
};

void ChooseMaskShape(MaskForm form, SelfAttentionCase& config, Random& random) {
  const int64_t batch = std::ssize(config.query_lengths);
  const int64_t heads = config.param.headNum;
  const int64_t rows = std::ranges::max(config.query_lengths) + random.OneOf({0, 0, 5});
  const int64_t columns = std::max<int64_t>(std::ranges::max(config.key_lengths), 1) + random.OneOf({0, 0, 21});
  const int64_t causal = random.Chance(0.9) || form == MaskForm::kCausalTable ? 128 : 2048;
  const std::array<Shape, static_cast<size_t>(MaskForm::kCount)> shapes = {{{},
                                                                            {rows, columns},
                                                                            {batch, rows, columns},
                                                                            {batch, 1, columns},
                                                                            {batch, heads, rows, columns},
                                                                            {heads, rows, columns},
                                                                            {causal, causal},
                                                                            {causal, causal},
                                                                            {256, 256},
                                                                            {256, 256},
                                                                            {256, 256},
                                                                            {heads, rows, 128},
                                                                            {heads, rows, 128},
                                                                            {rows, columns},
                                                                            {512, 512}}};
  config.mask_shape = shapes.at(static_cast<size_t>(form));
  config.pattern = random.OneOf({MaskPattern::kNoise, MaskPattern::kCausal, MaskPattern::kLateStart});
}

// Any combination that some Ascend chip, or its documentation, allows.
SelfAttentionCase RandomSelfAttention(MaskForm form, bool nz, Random& random) {
  constexpr std::array kMaskTypes = {0, 1, 1, 1, 2, 2, 1, 3, 4, 5, 6, 4, 5, 7, 8};
  const int mask_type = kMaskTypes.at(static_cast<size_t>(form));
  const bool window = mask_type >= 7;
  const bool slopes = mask_type >= 4 && mask_type <= 6;
  SelfAttentionCase config = PlainSelfAttention(mask_type, {}, {});
  AttentionParam& param = config.param;
  config.nz = nz && mask_type != 0;
  config.type = random.OneOf({ACL_BF16, ACL_FLOAT16});
  config.factor_type = random.OneOf({ACL_FLOAT, ACL_FLOAT16});
  config.length_type = random.OneOf({ACL_INT32, ACL_UINT32});
  config.spare_tokens = random.OneOf({0, 0, 3});
  config.flat = random.Chance(0.3);
  config.byte_mask = mask_type == 1 && !nz && random.Chance(0.15);
  param.kvHeadNum = random.OneOf({0, 1, 1, 2});
  param.headNum = std::max(param.kvHeadNum, 1) * random.OneOf({1, 2, 3});
  param.isTriuMask = form == MaskForm::kCausalTable || (mask_type != 0 && random.Chance(0.3)) ? 1 : 0;
  if (window) param.windowSize = random.OneOf({1, 17, 128, 200});
  if (!window && random.Chance(0.4)) param.kernelType = AttentionParam::KERNELTYPE_HIGH_PRECISION;

  config.key_size = config.value_size = random.OneOf({1, 7, 32, 64, 72, 80, 96, 128});
  const int64_t variant = random.Between(0, 5);
  if (variant == 0 && !window) {
    param.scaleType = AttentionParam::SCALE_TYPE_LOGN;
  } else if (variant == 1 && !window) {
    param.quantType = random.OneOf({AttentionParam::TYPE_QUANT_QKV_OFFLINE, AttentionParam::TYPE_QUANT_QKV_ONLINE});
    param.outDataType = config.type;
  } else if (variant == 2) {
    config.value_size = random.Between(1, 128);
  }
  if (variant >= 1 && variant <= 3 && (mask_type <= 1 || window) && random.Chance(0.4)) {
    param.mlaVHeadSize = config.value_size = std::min(config.value_size, config.key_size);
    config.padded_keys = random.Chance(0.5);
  }
  param.qkScale = 1 / std::sqrt(static_cast<float>(config.key_size));

  const bool decoding = form == MaskForm::kRowBySequence || (mask_type != 7 && !slopes && random.Chance(0.15));
  const bool equal = !decoding && random.Chance(0.6);
  for (int64_t sequence = random.Between(1, 3); sequence > 0; --sequence) {
    const bool last = sequence == 1;
    const int64_t queries = last ? random.Between(130, 200) : random.Between(0, random.OneOf({4, 70}));
    config.query_lengths.push_back(decoding && form != MaskForm::kCausalTable ? 1 : queries);
    config.key_lengths.push_back(equal ? queries : random.Between(last ? 150 : 0, 290));
  }
  ChooseMaskShape(form, config, random);
  return config;
}

using SelfAttentionOnEveryPath = DeviceTest;

TEST_F(SelfAttentionOnEveryPath, MatchesTheReferenceOnRandomCases) {
  constexpr auto kForms = static_cast<uint64_t>(MaskForm::kCount);
  for (uint64_t seed = 0; seed < kForms * TestRounds() && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    ExpectSelfAttention(RandomSelfAttention(static_cast<MaskForm>(seed % kForms), seed / kForms % 2 == 1, random),
                        random, stream);
  }
}

TEST_F(SelfAttentionOnEveryPath, LargeAndUnequalHeads) {
  Random random(1);
  for (const auto& [key_size, value_size, mla] : {std::tuple{192, 128, false}, {576, 512, true}, {575, 576, false}}) {
    SelfAttentionCase config = PlainSelfAttention(0, {1, 21}, {131, 21});
    config.type = mla ? ACL_BF16 : ACL_FLOAT16;
    std::tie(config.key_size, config.value_size) = std::tie(key_size, value_size);
    config.param.mlaVHeadSize = mla ? value_size : 0;
    config.param.qkScale = 0.05;
    ExpectSelfAttention(config, random, stream);
  }
}

// So few tasks that their keys are split, and several key heads share a task.
TEST_F(SelfAttentionOnEveryPath, DecodingOverLongSequences) {
  Random random(4);
  for (const int group : {1, 3, 20}) {
    for (const int mask_type : {0, 1}) {
      SelfAttentionCase config = PlainSelfAttention(mask_type, {1, 2}, {1601, 1030});
      config.type = group == 3 && mask_type == 0 ? ACL_FLOAT16 : ACL_BF16;
      config.key_size = config.value_size = group == 3 ? 32 : 8;
      config.param.kvHeadNum = group == 20 ? 1 : 5;
      config.param.headNum = config.param.kvHeadNum * group;
      config.mask_shape = {2, 2, 1601};
      config.pattern = group == 1 ? MaskPattern::kCausal : MaskPattern::kNoise;
      ExpectSelfAttention(config, random, stream);
    }
  }
}

TEST_F(SelfAttentionOnEveryPath, PaddedHeadMajorLayout) {
  Random random(2);
  for (const int mask_type : {0, 1, 3}) {
    SelfAttentionCase config = PlainSelfAttention(mask_type, {70, 0, 3}, {140, 5, 0});
    config.param.inputLayout = atb::infer::TYPE_BNSD;
    config.spare_tokens = 2;
    config.mask_shape = mask_type == 1 ? Shape{70, 140} : Shape{128, 128};
    if (mask_type != 0)
      std::tie(config.type, config.param.kernelType) = std::pair(ACL_FLOAT16, AttentionParam::KERNELTYPE_EXP_M8V2);
    ExpectSelfAttention(config, random, stream);
  }
}

TEST_F(SelfAttentionOnEveryPath, RowsMayHideTheirFirstKeysOrAll) {
  Random random(3);
  for (const auto quantization : {AttentionParam::TYPE_QUANT_UNQUANT, AttentionParam::TYPE_QUANT_QKV_OFFLINE,
                                  AttentionParam::TYPE_QUANT_QKV_ONLINE}) {
    for (const aclDataType type : {ACL_BF16, ACL_FLOAT16}) {
      SelfAttentionCase config = PlainSelfAttention(1, {40, 4}, {300, 300});
      config.type = config.param.outDataType = type;
      config.param.quantType = quantization;
      config.mask_shape = {40, 300};
      config.pattern = MaskPattern::kLateStart;
      ExpectSelfAttention(config, random, stream);
    }
  }
}

// Later tokens must not reach earlier rows, even as 0 times NaN.
TEST_F(SelfAttentionOnEveryPath, HiddenKeysMayHoldNaN) {
  const DeviceTensor query(ACL_BF16, {40, 2, 64});
  const DeviceTensor keys(ACL_BF16, {40, 1, 64});
  const DeviceTensor mask(ACL_BF16, {40, 40});
  query.Fill([] { return 1; });
  keys.Fill([index = 0]() mutable { return index++ < 30 * 64 ? 1 : NAN; });
  mask.Fill([index = -1]() mutable { return ++index, index % 40 > index / 40; });
  // Two queries, for the thin kernel. Each sees the keys below 19 that leave its own remainder by 2.
  const DeviceTensor pair(ACL_BF16, {2, 2, 64});
  const DeviceTensor values(ACL_BF16, {40, 1, 64});
  const DeviceTensor alternate(ACL_BF16, {2, 40});
  pair.Fill([] { return 1; });
  values.Fill([index = -1]() mutable { return ++index < 19 * 64 ? index / 64 % 2 : NAN; });
  alternate.Fill([index = -1]() mutable { return ++index, index % 40 >= 19 || index % 2 != index / 40; });
  AtbCall thin(PlainSelfAttention(1, {}, {}).param, stream);
  ASSERT_OK(thin.Run({pair, keys, values, alternate, {{2, 1}, {2, 40}}}));
  std::vector<double> expected(2 * 128, 1);
  std::fill_n(expected.begin(), 128, 0);
  EXPECT_EQ(thin.output->Read(), expected);

  for (const int mask_type : {1, 3}) {
    AtbCall call(PlainSelfAttention(mask_type, {}, {}).param, stream);
    ASSERT_OK(call.Run({query, keys, keys, mask_type == 1 ? mask : DeviceTensor(ACL_BF16, {128, 128}), {{1}, {40}}}));
    const std::vector<double> output = call.output->Read();
    EXPECT_EQ(std::count(output.begin(), output.begin() + 30 * 128, 1.0), 30 * 128);
    EXPECT_TRUE(std::isnan(output[30 * 128]));
  }
}

}  // namespace
}  // namespace foothill::test
