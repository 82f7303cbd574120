#include "aclnnop/aclnn_block_sparse_attention.h"
#include "support/block_sparse_call.h"
#include "support/device.h"

namespace foothill::test {
namespace {

using SparseChange = void (*)(BlockSparseCall&);

struct SparseRefusal {
  const char* text;
  SparseChange change;
};

// Two heads, 130 queries and 200 keys.
void ExpectSparseRefusals(int code, std::initializer_list<SparseRefusal> refusals) {
  const Device device;
  const BlockSparseCall valid = BlockSparseCall::Ones(2, 130, 200);
  for (const SparseRefusal& refusal : refusals) {
    BlockSparseCall call = valid;
    refusal.change(call);
    EXPECT_REFUSED(call.Run(device.stream), code, refusal.text);
  }
  EXPECT_TRUE(valid.output->Untouched() && valid.lse->Untouched());
  EXPECT_OK(valid.Run(device.stream));
}

void Reshape(std::optional<DeviceTensor>& tensor, const Shape& shape, const Shape& strides = {}) {
  tensor = DeviceTensor(tensor->type(), shape, strides);
}

void Retype(std::optional<DeviceTensor>& tensor, aclDataType type) { tensor = DeviceTensor(type, tensor->shape()); }

void MakePacked(BlockSparseCall& call, std::optional<Shape> query_lengths, std::optional<Shape> key_lengths) {
  call.query_layout = call.key_layout = "TND";
  for (auto* tensor : {&call.query, &call.key, &call.value}) Reshape(*tensor, {10, 2, 64});
  call.query_lengths = std::move(query_lengths);
  call.key_lengths = std::move(key_lengths);
}

// clang-format off
TEST(BlockSparseRefusals, NullArguments) {
  ExpectSparseRefusals(ACLNN_ERR_PARAM_NULLPTR, {
      {"aclnnBlockSparseAttention: query is null", [](auto& call) { call.query.reset(); }},
      {"key is null", [](auto& call) { call.key.reset(); }},
      {"value is null", [](auto& call) { call.value.reset(); }},
      {"qInputLayout is null", [](auto& call) { call.query_layout.reset(); }},
      {"kvInputLayout is null", [](auto& call) { call.key_layout.reset(); }},
      {"attentionOut is null", [](auto& call) { call.output.reset(); }},
      {"softmaxLse is null", [](auto& call) { call.lse.reset(); }},
  });
  const Device device;
  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  EXPECT_REFUSED(BlockSparseCall::Ones(1, 1, 1).Plan(nullptr, &executor), ACLNN_ERR_PARAM_NULLPTR, "workspaceSize");
  EXPECT_REFUSED(BlockSparseCall::Ones(1, 1, 1).Plan(&bytes, nullptr), ACLNN_ERR_PARAM_NULLPTR, "executor");
}

TEST(BlockSparseRefusals, TypesAndShapes) {
  ExpectSparseRefusals(ACLNN_ERR_PARAM_INVALID, {
      {"query is INT8", [](auto& call) { Retype(call.query, ACL_INT8); }},
      {"key is BF16, expected FLOAT16", [](auto& call) { Retype(call.key, ACL_BF16); }},
      {"value is BF16", [](auto& call) { Retype(call.value, ACL_BF16); }},
      {"blockSparseMask is FLOAT16", [](auto& call) { Retype(call.block_mask, ACL_FLOAT16); }},
      {"attentionOut is BF16", [](auto& call) { Retype(call.output, ACL_BF16); }},
      {"softmaxLse is FLOAT16", [](auto& call) { Retype(call.lse, ACL_FLOAT16); }},
      {"query is [2,130,64]", [](auto& call) { Reshape(call.query, {2, 130, 64}); }},
      {"query is [1,2,130,96]", [](auto& call) { Reshape(call.query, {1, 2, 130, 96}); }},
      {"query has 3 heads", [](auto& call) { Reshape(call.query, {1, 3, 130, 64}); }},
      {"key is [2,2,200,64]", [](auto& call) { Reshape(call.key, {2, 2, 200, 64}); }},
      {"value is [1,2,199,64]", [](auto& call) { Reshape(call.value, {1, 2, 199, 64}); }},
      {"blockSparseMask is [1,2,2,1], expected [1,2,2,2] = [B, N, ceil(130/128), ceil(200/128)]",
       [](auto& call) { Reshape(call.block_mask, {1, 2, 2, 1}); }},
      {"blockSparseMask is [2,2,2]", [](auto& call) { Reshape(call.block_mask, {2, 2, 2}); }},
      {"attentionOut is [1,2,129,64]", [](auto& call) { Reshape(call.output, {1, 2, 129, 64}); }},
      {"must not overlap", [](auto& call) { Reshape(call.output, {1, 2, 130, 64}, {0, 0, 64, 1}); }},
      {"softmaxLse is [1,2,130]", [](auto& call) { Reshape(call.lse, {1, 2, 130}); }},
      {"2^48", [](auto& call) { Reshape(call.key, {1, 2, int64_t{1} << 50, 64}, {0, 0, 0, 1}); }},
  });
}

TEST(BlockSparseRefusals, Parameters) {
  ExpectSparseRefusals(ACLNN_ERR_PARAM_INVALID, {
      {"qInputLayout is \"BSH\"", [](auto& call) { call.query_layout = "BSH"; }},
      {"kvInputLayout is TND", [](auto& call) { call.key_layout = "TND"; }},
      {"blockShape is [128]", [](auto& call) { call.block_shape = Shape{128}; }},
      {"blockShape is [0,128]", [](auto& call) { call.block_shape = Shape{0, 128}; }},
      {"blockShape is [128,192]", [](auto& call) { call.block_shape = Shape{128, 192}; }},
      {"innerPrecise is 2", [](auto& call) { call.inner_precise = 2; }},
      {"innerPrecise is 1", [](auto& call) {
         for (auto* tensor : {&call.query, &call.key, &call.value}) Retype(*tensor, ACL_BF16);
         call.inner_precise = 1;
       }},
      {"numKeyValueHeads is 0", [](auto& call) { call.kv_heads = 0; }},
      {"numKeyValueHeads is 1", [](auto& call) { call.kv_heads = 1; }},
      {"softmaxLseFlag is 2", [](auto& call) { call.lse_flag = 2; }},
      {"attenMask", [](auto& call) { call.token_mask = DeviceTensor(ACL_INT8, {130, 200}); }},
      {"blockTable", [](auto& call) { call.block_table = DeviceTensor(ACL_INT32, {1, 2}); }},
      {"maskType is 2", [](auto& call) { call.mask_type = 2; }},
      {"blockSize is 128", [](auto& call) { call.page_size = 128; }},
      {"preTokens is 5", [](auto& call) { call.tokens_before = 5; }},
      {"nextTokens is 0", [](auto& call) { call.tokens_after = 0; }},
  });
}

TEST(BlockSparseRefusals, Lengths) {
  ExpectSparseRefusals(ACLNN_ERR_PARAM_INVALID, {
      {"both or neither", [](auto& call) { call.query_lengths = Shape{1}; }},
      {"actualSeqLengths has 2 entries", [](auto& call) { call.query_lengths = call.key_lengths = Shape{1, 1}; }},
      {"actualSeqLengths[0] is 131", [](auto& call) { call.query_lengths = call.key_lengths = Shape{131}; }},
      {"actualSeqLengthsKv[0] is -1", [](auto& call) { call.query_lengths = Shape{1}, call.key_lengths = Shape{-1}; }},
      {"TND needs them", [](auto& call) { MakePacked(call, {}, {}); }},
      {"not running totals", [](auto& call) { MakePacked(call, Shape{4, 10}, Shape{4, 10}); }},
      {"actualSeqLengthsKv sums to 11", [](auto& call) { MakePacked(call, Shape{4, 6}, Shape{4, 7}); }},
  });
}

const std::initializer_list<SparseRefusal> kUnportableSparseCalls = {
    {"blockSparseMask is null", [](auto& call) { call.block_mask.reset(); }},
    {"more than two entries", [](auto& call) { call.block_shape = Shape{128, 128, 1}; }},
    {"BOOL", [](auto& call) { Retype(call.block_mask, ACL_BOOL); }},
    {"strided", [](auto& call) { Reshape(call.key, {1, 2, 200, 64}, {0, 64, 128, 1}); }},
    {"innerPrecise 4", [](auto& call) { call.inner_precise = 4; }},
    {"longest lengths", [](auto& call) {
       call.query_lengths = call.key_lengths = Shape{100};
       Reshape(call.block_mask, {1, 2, 1, 1});
     }},
    {"spare rows", [](auto& call) {
       MakePacked(call, Shape{10}, Shape{9});
       Reshape(call.block_mask, {1, 2, 1, 1});
       Reshape(call.output, {10, 2, 64});
       Reshape(call.lse, {10, 2, 1});
     }},
    {"BSND", [](auto& call) {
       call = BlockSparseCall::Ones(2, 2, 2);
       call.query_layout = call.key_layout = "BSND";
     }},
};
// clang-format on

TEST(BlockSparseRefusals, UnportableCallsWarnOnceEach) {
  const auto body = [] {
    const Device device;
    const BlockSparseCall valid = BlockSparseCall::Ones(2, 130, 200);
    for (const SparseRefusal& unportable : kUnportableSparseCalls) {
      BlockSparseCall call = valid;
      unportable.change(call);
      EXPECT_OK(call.Run(device.stream));
      EXPECT_OK(call.Run(device.stream));
    }
  };
  std::string lines;
  for (const SparseRefusal& unportable : kUnportableSparseCalls) {
    lines += std::string("foothill: portability warning: [^\n]*") + unportable.text + "[^\n]*\n";
  }
  InFreshProcess({{"ASCEND_GLOBAL_LOG_LEVEL", "3"}}, body, testing::MatchesRegex(lines));
}

TEST(BlockSparseRefusals, StrictModeRefusesUnportableCalls) {
  InFreshProcess({{"FOOTHILL_STRICT", "1"}},
                 [] { ExpectSparseRefusals(ACLNN_ERR_PARAM_INVALID, kUnportableSparseCalls); });
}

TEST_F(DeviceTest, BlockSparseLeavesAnUnwantedLseAlone) {
  BlockSparseCall call = BlockSparseCall::Ones(1, 128, 128);
  call.lse_flag = 0;
  ASSERT_OK(call.Run(stream));
  EXPECT_TRUE(call.lse->Untouched());
}

}  // namespace
}  // namespace foothill::test
