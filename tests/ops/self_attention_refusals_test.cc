#include "support/device.h"
#include "support/self_attention_case.h"

namespace foothill::test {
namespace {

enum : uint8_t { kQuery, kKey, kValue, kMask, kLengths, kFactors };

// Valid as it stands: lengths 3 and 5, four query heads on two key heads, and a plain mask.
struct AttentionRequest {
  AttentionRequest() {
    param.calcType = AttentionParam::PA_ENCODER;
    param.headNum = 4;
    param.kvHeadNum = 2;
    param.maskType = AttentionParam::MASK_TYPE_NORM;
  }

  void Set(size_t input, const Shape& shape, aclDataType type = ACL_BF16, aclFormat format = ACL_FORMAT_ND) {
    inputs.resize(std::max(inputs.size(), input + 1), inputs[0]);
    inputs[input] = {DeviceTensor(type, shape), format};
  }

  void SetMask(int type, const Shape& shape) {
    param.maskType = static_cast<AttentionParam::MaskType>(type);
    param.isTriuMask = type >= 3 ? 1 : 0;
    if (type >= 7) param.windowSize = 4;
    if (type >= 4 && type <= 6) Set(kFactors, {4}, ACL_FLOAT);
    Set(kMask, shape);
  }

  void SetHeadSize(int64_t size, aclDataType type = ACL_BF16) {
    for (const size_t input : {kQuery, kKey, kValue}) Set(input, {8, input == kQuery ? 4 : 2, size}, type);
  }

  void Quantize() {
    param.quantType = AttentionParam::TYPE_QUANT_QKV_ONLINE;
    param.outDataType = ACL_BF16;
    SetHeadSize(32, ACL_INT8);
    for (size_t input = 0; input < 4; ++input) Set(kFactors + input, {4}, input % 2 == 0 ? ACL_FLOAT : ACL_INT32);
  }

  void UseLogN(const Shape& shape) {
    param.scaleType = AttentionParam::SCALE_TYPE_LOGN;
    Set(kFactors, shape, ACL_FLOAT);
  }

  void UseSingleQueries() {
    Set(kQuery, {2, 4, 32});
    inputs[kLengths] = {{2, 2}, {1, 1, 3, 5}};
  }

  AttentionParam param;
  std::vector<AtbArgument> inputs = {DeviceTensor(ACL_BF16, {8, 4, 32}), DeviceTensor(ACL_BF16, {8, 2, 32}),
                                     DeviceTensor(ACL_BF16, {8, 2, 32}), DeviceTensor(ACL_BF16, {5, 5}),
                                     AtbArgument({2}, {3, 5})};
};

struct AttentionRefusal {
  const char* text;
  void (*change)(AttentionRequest&);
};

void ExpectAttentionRefusals(int status, bool at_creation, std::initializer_list<AttentionRefusal> refusals) {
  const Device device;
  EXPECT_OK(AtbCall(AttentionRequest().param, device.stream).Run(AttentionRequest().inputs));
  for (const AttentionRefusal& refusal : refusals) {
    AttentionRequest request;
    refusal.change(request);
    AtbCall call(request.param, device.stream);
    EXPECT_REFUSED(at_creation ? call.created : call.Run(request.inputs), status, refusal.text);
    EXPECT_TRUE(!call.output || call.output->Untouched());
  }
}

using Request = AttentionRequest;

// clang-format off
TEST(SelfAttentionRefusals, Parameters) {
  using Param = AttentionParam;
  ExpectAttentionRefusals(atb::ERROR_INVALID_PARAM, true, {
      {"SelfAttentionOperation: calcType 2 is not implemented", [](Request& r) { r.param.calcType = Param::DECODER; }},
      {"rsv", [](Request& r) { r.param.rsv[63] = 1; }},
      {"headNum is 0", [](Request& r) { r.param.headNum = 0; }},
      {"kvHeadNum is 3", [](Request& r) { r.param.kvHeadNum = 3; }},
      {"kvcacheCfg", [](Request& r) { r.param.kvcacheCfg = Param::K_BYPASS_V_BYPASS; }},
      {"TYPE_DEQUANT_FUSION", [](Request& r) { r.param.quantType = Param::TYPE_DEQUANT_FUSION; }},
      {"scaleType is 2", [](Request& r) { r.param.scaleType = Param::SCALE_TYPE_MAX; }},
      {"maskType is 9", [](Request& r) { r.param.maskType = Param::MASK_TYPE_CAUSAL_MASK; }},
      {"needs a maskType", [](Request& r) { r.param.maskType = Param::MASK_TYPE_UNDEFINED, r.param.isTriuMask = 1; }},
      {"outDataType is FLOAT", [](Request& r) { r.Quantize(), r.param.outDataType = ACL_FLOAT; }},
      {"int8 quantType cannot be combined with SCALE_TYPE_LOGN", [](Request& r) { r.Quantize(), r.UseLogN({5}); }},
      {"TYPE_BNSD cannot be combined with maskType 1", [](Request& r) { r.param.inputLayout = atb::infer::TYPE_BNSD; }},
      {"mlaVHeadSize is 577", [](Request& r) { r.param.mlaVHeadSize = 577; }},
      {"mlaVHeadSize cannot be combined with maskType 2", [](Request& r) { r.param.mlaVHeadSize = 8, r.SetMask(2, {1}); }},
      {"windowSize is 9", [](Request& r) { r.param.windowSize = 9; }},
      {"CACHE_TYPE_SWA", [](Request& r) { r.param.cacheType = Param::CACHE_TYPE_SWA; }},
      {"windowSize cannot be combined with an int8", [](Request& r) { r.SetMask(7, {5, 5}), r.Quantize(); }},
      {"EXP_M8V2 cannot", [](Request& r) { r.param.kernelType = Param::KERNELTYPE_EXP_M8V2, r.SetMask(2, {1}); }},
  });
}

TEST(SelfAttentionRefusals, CountsTypesAndRanks) {
  ExpectAttentionRefusals(atb::ERROR_INVALID_IN_TENSOR_NUM, false, {
      {"4 input tensors, expected 5: query, key, value, mask, seqlen", [](Request& r) { r.inputs.pop_back(); }},
      {"expected 4: query, key, mask, seqlen", [](Request& r) { r.param.mlaVHeadSize = 8; }},
  });
  ExpectAttentionRefusals(atb::ERROR_INVALID_TENSOR_INI_MATCH, false, {
      {"query is FLOAT, expected FLOAT16 or BF16", [](Request& r) { r.SetHeadSize(32, ACL_FLOAT); }},
      {"query is INT8", [](Request& r) { r.SetHeadSize(32, ACL_INT8); }},
      {"value is FLOAT16", [](Request& r) { r.Set(kValue, {8, 2, 32}, ACL_FLOAT16); }},
      {"mask is FLOAT16", [](Request& r) { r.Set(kMask, {5, 5}, ACL_FLOAT16); }},
      {"seqlen is INT64", [](Request& r) { r.inputs[kLengths].tensor.desc.dtype = ACL_INT64; }},
      {"key has format 29", [](Request& r) { r.inputs[kKey].tensor.desc.format = ACL_FORMAT_FRACTAL_NZ; }},
      {"qkOffset is FLOAT", [](Request& r) { r.Quantize(), r.Set(kFactors + 1, {4}, ACL_FLOAT); }},
  });
  ExpectAttentionRefusals(atb::ERROR_INVALID_TENSOR_SIZE, false, {
      {"query is [0,4,32]", [](Request& r) { r.inputs[kQuery].tensor.desc.shape.dims[0] = 0; }},
      {"256 GiB", [](Request& r) { r.inputs[kKey].tensor.desc.shape.dims[0] = INT64_MAX; }},
      {"query is [1,8,4,32]", [](Request& r) { r.Set(kQuery, {1, 8, 4, 32}); }},
      {"key is [8,64], expected 3 dims", [](Request& r) { r.Set(kKey, {8, 64}); }},
      {"mask is [5]", [](Request& r) { r.SetMask(1, {5}); }},
      {"mask is [1,128,128]", [](Request& r) { r.SetMask(3, {1, 128, 128}); }},
      {"slopes is [1,4]", [](Request& r) { r.SetMask(4, {256, 256}), r.Set(kFactors, {1, 4}, ACL_FLOAT); }},
  });
  ExpectAttentionRefusals(atb::ERROR_INVALID_TENSOR_DIM_NUM, false, {
      {"seqlen is [1,1,2]", [](Request& r) { r.inputs[kLengths] = {{1, 1, 2}, {3, 5}}; }},
  });
}

TEST(SelfAttentionRefusals, Dims) {
  ExpectAttentionRefusals(atb::ERROR_INVALID_TENSOR_DIM, false, {
      {"mask has 9 dims", [](Request& r) { r.inputs[kMask].tensor.desc.shape.dimNum = 9; }},
      {"query has 4 heads, expected headNum = 2", [](Request& r) { r.param.headNum = 2; }},
      {"key has 2 heads, expected kvHeadNum = 1", [](Request& r) { r.param.kvHeadNum = 1; }},
      {"key has a head size of 16", [](Request& r) { r.Set(kKey, {8, 2, 16}); }},
      {"value is [7,2,32]", [](Request& r) { r.Set(kValue, {7, 2, 32}); }},
      {"577", [](Request& r) { r.SetHeadSize(577); }},
      {"at most 128 with compressed ALiBi", [](Request& r) { r.SetHeadSize(129), r.SetMask(4, {256, 256}); }},
      {"mlaVHeadSize is 33", [](Request& r) { r.param.mlaVHeadSize = 33, r.inputs.erase(r.inputs.begin() + 2); }},
      {"seqlen is [1,2]", [](Request& r) { r.inputs[kLengths] = {{1, 2}, {3, 5}}; }},
      {"query has 8 tokens, but seqlen needs 11", [](Request& r) { r.inputs[kLengths] = {{2}, {3, 8}}; }},
      {"key has 8 tokens, but seqlen needs 9", [](Request& r) { r.inputs[kLengths] = {{2, 2}, {3, 5, 4, 5}}; }},
      {"needs 4294967295", [](Request& r) { r.inputs[kLengths] = {{1}, {-1}, ACL_UINT32}; }},
      {"expected [128,128] or [2048,2048]", [](Request& r) { r.SetMask(3, {64, 64}); }},
      {"expected [256,256] for maskType 6", [](Request& r) { r.SetMask(6, {4, 5, 128}); }},
      {"expected [512,512]", [](Request& r) { r.SetMask(8, {128, 128}); }},
      {"mask is [2,5,5]", [](Request& r) { r.SetMask(7, {2, 5, 5}); }},
      {"FRACTAL_NZ", [](Request& r) { r.Set(kMask, {1, 1, 16, 8}, ACL_BF16, ACL_FORMAT_FRACTAL_NZ); }},
      {"slopes is [3]", [](Request& r) { r.SetMask(4, {256, 256}), r.Set(kFactors, {3}, ACL_FLOAT); }},
      {"vpvDescale is [2]", [](Request& r) { r.Quantize(), r.Set(kFactors + 2, {2}, ACL_FLOAT); }},
      {"logN is [4]", [](Request& r) { r.UseLogN({4}); }},
  });
}

TEST(SelfAttentionRefusals, LengthsAgainstTheMask) {
  ExpectAttentionRefusals(atb::ERROR_RT_FAIL, false, {
      {"mask is [4,5], which does not cover", [](Request& r) { r.SetMask(1, {4, 5}); }},
      {"mask is [2,1,5], which does not cover", [](Request& r) { r.SetMask(1, {2, 1, 5}); }},
      {"mask is [5,4], which does not cover", [](Request& r) { r.SetMask(7, {5, 4}); }},
      {"mask is [4,4,128], which does not cover", [](Request& r) { r.SetMask(4, {4, 4, 128}); }},
      {"expected a batch of 2", [](Request& r) { r.SetMask(1, {4, 5, 5}); }},
      {"expected planes for 4 heads", [](Request& r) { r.SetMask(2, {2, 5, 5}); }},
      {"seqlen has -3", [](Request& r) { r.inputs[kLengths] = {{2}, {-3, 5}}; }},
      {"because kvHeadNum is 0", [](Request& r) { r.param.kvHeadNum = 0; }},
      {"only single queries", [](Request& r) { r.SetMask(7, {5, 5}), r.inputs[kLengths] = {{2, 2}, {1, 1, 3, 5}}; }},
  });
  ExpectAttentionRefusals(atb::ERROR_INVALID_PARAM, false, {
      {"seqlen has no hostData", [](Request& r) { r.inputs[kLengths] = DeviceTensor(ACL_INT32, {2}); }},
      {"isTriuMask is 2", [](Request& r) { r.param.isTriuMask = 2; }},
      {"mask is [2,4,5,5]", [](Request& r) { r.SetMask(1, {2, 4, 5, 5}); }},
      {"mask is [5,5]", [](Request& r) { r.SetMask(2, {5, 5}); }},
  });
}

TEST(SelfAttentionRefusals, StrictModeRefusesWhatAscendIgnoresOrLacks) {
  InFreshProcess({{"FOOTHILL_STRICT", "1"}}, [] {
    ExpectAttentionRefusals(atb::ERROR_INVALID_PARAM, false, {
        {"qScale", [](Request& r) { r.param.qScale = 2; }},
        {"clampType", [](Request& r) { r.param.clampType = AttentionParam::CLAMP_TYPE_MIN_MAX; }},
        {"seqlen has a 0", [](Request& r) { r.inputs[kLengths] = {{2, 3}, {4, 0, 4, 3, 1, 4}}; }},
        {"more tokens", [](Request& r) { r.inputs[kLengths] = {{2}, {3, 4}}; }},
        {"one byte per key", [](Request& r) { r.Set(kMask, {5, 5}, ACL_BOOL); }},
        {"FLOAT16 slopes or logN", [](Request& r) { r.UseLogN({5}), r.Set(kFactors, {5}, ACL_FLOAT16); }},
    });
  });
}

void ExpectStrictModeTakes(const testing::Matcher<const std::string&>& log,
                           std::initializer_list<void (*)(Request&)> changes) {
  InFreshProcess({{"FOOTHILL_STRICT", "1"}, {"ASCEND_GLOBAL_LOG_LEVEL", "3"}}, [&] {
    const Device device;
    for (const auto change : changes) {
      Request request;
      change(request);
      EXPECT_OK(AtbCall(request.param, device.stream).Run(request.inputs));
    }
  }, log);
}

TEST(SelfAttentionRefusals, StrictModeTakesWhatAscendDocuments) {
  ExpectStrictModeTakes(testing::IsEmpty(), {
      [](Request& r) { r.UseLogN({5}); },
      [](Request& r) { r.SetHeadSize(32, ACL_FLOAT16), r.Set(kMask, {5, 5}, ACL_FLOAT16), r.UseLogN({5}); },
      [](Request& r) { r.SetHeadSize(32, ACL_FLOAT16), r.SetMask(4, {1}), r.Set(kMask, {256, 256}, ACL_FLOAT16); },
      [](Request& r) { r.inputs[kLengths] = {{2, 2}, {4, 4, 3, 5}}; },
      [](Request& r) { r.inputs[kLengths] = {{2, 2}, {3, 5, 3, 5}, ACL_UINT32}, r.SetMask(3, {128, 128}); },
      [](Request& r) { r.UseSingleQueries(), r.SetMask(1, {2, 1, 5}); },
  });
}

TEST(SelfAttentionRefusals, AMaskWarnsOfUnequalLengths) {
  const auto once = [](const std::string& text) { return testing::MatchesRegex("foothill: warning: [^\n]*" + text + "[^\n]*\n"); };
  ExpectStrictModeTakes(once("sees only key 0"), {
      [](Request& r) { r.UseSingleQueries(), r.SetMask(3, {128, 128}); },
      [](Request& r) { r.UseSingleQueries(), r.SetMask(8, {512, 512}); },
  });
  ExpectStrictModeTakes(once("sees only key 0"), {
      [](Request& r) { r.inputs[kLengths] = {{2, 2}, {4, 4, 3, 5}}, r.param.isTriuMask = 1; },
  });
  ExpectStrictModeTakes(once("first row of a square mask"), {[](Request& r) { r.UseSingleQueries(); }});
  ExpectStrictModeTakes(once("more queries than keys"), {
      [](Request& r) { r.inputs[kLengths] = {{2, 2}, {3, 5, 4, 4}}; },
  });
}
// clang-format on

}  // namespace
}  // namespace foothill::test
