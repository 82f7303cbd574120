#include <cmath>
#include <numeric>

#include "support/block_sparse_call.h"
#include "support/device.h"
#include "support/reference_attention.h"

namespace foothill::test {
namespace {

struct SparseCase {
  aclDataType type = ACL_BF16;
  std::string layout = "BNSD";
  int64_t kv_heads = 1;
  int64_t group = 1;
  int64_t size = 64;
  int64_t block_queries = 128;
  int64_t block_keys = 128;
  Shape query_lengths;
  Shape key_lengths;
  int64_t padding = 0;  // tokens past the longest sequence, in the padded layouts
  double density = 0.5;
  int64_t dropped_first_blocks = 0;
  double scale = 0.125;
  double offset = 0;  // added to every element of the queries and keys
  bool strided = false;
  int64_t inner_precise = 0;
};

// One side of the attention: where each token's row lies among a tensor's values.
struct TokenRows {
  TokenRows(const SparseCase& config, const Shape& sequence_lengths, int64_t head_count)
      : layout(config.layout), lengths(sequence_lengths), heads(head_count), starts(lengths.size()) {
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), int64_t{0});
    padded = std::ranges::max(lengths) + (layout == "TND" ? 0 : config.padding);
  }

  Shape ShapeWith(int64_t features) const {
    if (layout == "TND") return {starts.back() + lengths.back(), heads, features};
    if (layout == "BNSD") return {std::ssize(lengths), heads, padded, features};
    return {std::ssize(lengths), padded, heads, features};
  }

  int64_t Row(int64_t sequence, int64_t head, int64_t token) const {
    if (layout == "TND") return (starts[sequence] + token) * heads + head;
    if (layout == "BNSD") return (sequence * heads + head) * padded + token;
    return (sequence * padded + token) * heads + head;
  }

  // Normal numbers, with NaN in the padding.
  std::vector<double> Noise(int64_t features, double offset, Random& random) const {
    std::vector<double> values(CountOf(ShapeWith(features)), NAN);
    for (int64_t plane = 0; plane < std::ssize(lengths) * heads; ++plane) {
      for (int64_t token = 0; token < lengths[plane / heads]; ++token) {
        std::generate_n(&values[Row(plane / heads, plane % heads, token) * features], features,
                        [&] { return offset + random.Normal(); });
      }
    }
    return values;
  }

  std::string layout;
  Shape lengths;
  int64_t heads;
  Shape starts;
  int64_t padded;
};

struct SparseOutcome {
  std::vector<double> output, expected_output, lse, expected_lse;
};

SparseOutcome RunSparse(const SparseCase& config, Random& random, aclrtStream stream) {
  const int64_t heads = config.kv_heads * config.group;
  const int64_t size = config.size;
  const TokenRows queries(config, config.query_lengths, heads);
  const TokenRows keys(config, config.key_lengths, config.kv_heads);
  const auto make = [&](aclDataType type, const Shape& shape) {
    if (!config.strided) return DeviceTensor(type, shape);
    return DeviceTensor(type, shape, ScatteredStrides(shape, random), random.Between(0, 5));
  };
  const int64_t mask_rows = (queries.padded + config.block_queries - 1) / config.block_queries;
  const int64_t mask_columns = (keys.padded + config.block_keys - 1) / config.block_keys;
  const DeviceTensor query = make(config.type, queries.ShapeWith(size));
  const DeviceTensor key = make(config.type, keys.ShapeWith(size));
  const DeviceTensor value = make(config.type, keys.ShapeWith(size));
  const DeviceTensor mask = make(ACL_INT8, {std::ssize(queries.lengths), heads, mask_rows, mask_columns});
  const DeviceTensor output = make(config.type, queries.ShapeWith(size));
  const DeviceTensor lse = make(ACL_FLOAT, queries.ShapeWith(1));
  const auto q = query.Write(queries.Noise(size, config.offset, random));
  const auto k = key.Write(keys.Noise(size, config.offset, random));
  const auto v = value.Write(keys.Noise(size, 0, random));
  const auto kept = mask.Fill([&, index = int64_t{0}]() mutable {
    const bool keep = index++ % mask_columns >= config.dropped_first_blocks && random.Chance(config.density);
    return keep ? random.OneOf({1, 1, 2, -1, -128}) : 0;
  });

  BlockSparseCall call;
  std::tie(call.query, call.key, call.value, call.block_mask) = std::tie(query, key, value, mask);
  std::tie(call.output, call.lse, call.lse_flag) = std::tuple(output, lse, 1);
  call.block_shape = {config.block_queries, config.block_keys};
  call.query_layout = call.key_layout = config.layout;
  std::tie(call.kv_heads, call.scale, call.inner_precise) =
      std::tie(config.kv_heads, config.scale, config.inner_precise);
  if (config.layout == "TND" || queries.lengths.size() > 1 || config.padding > 0) {
    std::tie(call.query_lengths, call.key_lengths) = std::tie(queries.lengths, keys.lengths);
  }
  EXPECT_OK(call.Run(stream));
  EXPECT_TRUE(output.GapsUntouched());
  EXPECT_TRUE(lse.GapsUntouched());

  SparseOutcome outcome{output.Read(), std::vector<double>(q.size()), lse.Read(),
                        std::vector<double>(q.size() / size, -INFINITY)};
  for (int64_t plane = 0; plane < std::ssize(queries.lengths) * heads; ++plane) {
    const int64_t b = plane / heads;
    const int64_t h = plane % heads;
    for (int64_t i = 0; i < queries.lengths[b]; ++i) {
      const int64_t row = queries.Row(b, h, i);
      std::vector<VisibleKey> visible;
      for (int64_t j = 0; j < keys.lengths[b]; ++j) {
        if (kept[(plane * mask_rows + i / config.block_queries) * mask_columns + j / config.block_keys] == 0) continue;
        const int64_t at = keys.Row(b, h / config.group, j) * size;
        visible.push_back({j, static_cast<float>(config.scale) * Dot(&q[row * size], &k[at], size), &v[at]});
      }
      outcome.expected_lse[row] = AttendRow(visible, size, &outcome.expected_output[row * size]);
    }
  }
  return outcome;
}

void ExpectAccurate(const SparseCase& config, Random& random, aclrtStream stream) {
  const SparseOutcome outcome = RunSparse(config, random, stream);
  EXPECT_LE(RelativeL2(outcome.output, outcome.expected_output), AccuracyBound(config.type));
  for (size_t row = 0; row < outcome.lse.size(); ++row) {
    if (std::isfinite(outcome.expected_lse[row])) {
      ASSERT_NEAR(outcome.lse[row], outcome.expected_lse[row], 5e-3) << "row " << row;
    } else {
      ASSERT_EQ(outcome.lse[row], -INFINITY) << "row " << row;
      ASSERT_EQ(std::count(&outcome.output[row * config.size], &outcome.output[row * config.size] + config.size, 0.0),
                config.size);
    }
  }
}

SparseCase RandomSparseCase(Random& random) {
  SparseCase config;
  config.type = random.OneOf({ACL_BF16, ACL_FLOAT16});
  config.layout = random.OneOf({"TND", "BNSD", "BSND"});
  config.kv_heads = random.Between(1, 2);
  config.group = random.Between(1, 3);
  config.size = random.OneOf({64, 128});
  config.block_queries = random.OneOf({1, 2, 3, 8, 17, 64, 100, 128, 128, 512});
  config.block_keys = random.OneOf({128, 128, 256, 384});
  for (int64_t sequence = random.Between(1, 3); sequence > 0; --sequence) {
    config.query_lengths.push_back(random.Chance(0.1) ? 0 : random.Between(1, random.OneOf({4, 40, 150})));
    config.key_lengths.push_back(random.Chance(0.1) ? 0 : random.Between(1, random.OneOf({20, 420, 420})));
  }
  config.padding = random.OneOf({0, 0, 3, 130});
  config.density = random.OneOf({0.3, 0.7, 1.0});
  config.scale = random.OneOf({1.0, 1.0, 1.0, -0.7, 0.0}) / std::sqrt(config.size);
  config.strided = random.Chance(0.4);
  config.inner_precise = random.OneOf({0, 4, config.type == ACL_FLOAT16 ? 1 : 0});
  return config;
}

using BlockSparseOnEveryPath = DeviceTest;

TEST_F(BlockSparseOnEveryPath, MatchesTheReferenceOnRandomCases) {
  for (uint64_t seed = 0; seed < 48 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    ExpectAccurate(RandomSparseCase(random), random, stream);
  }
}

TEST_F(BlockSparseOnEveryPath, RowsMayStartWithDroppedBlocks) {
  Random random(1);
  for (const aclDataType type : {ACL_BF16, ACL_FLOAT16}) {
    ExpectAccurate({.type = type, .query_lengths = {130}, .key_lengths = {700}, .dropped_first_blocks = 3}, random,
                   stream);
  }
}

// Enough rows for the tallest tasks.
TEST_F(BlockSparseOnEveryPath, TallQueryBlocks) {
  Random random(2);
  ExpectAccurate({.block_queries = 700, .query_lengths = {16500}, .key_lengths = {9}, .density = 0.8}, random, stream);
}

TEST_F(BlockSparseOnEveryPath, HugeScoresStayFinite) {
  Random random(3);
  for (const aclDataType type : {ACL_BF16, ACL_FLOAT16}) {
    for (const double scale : {1.0, -1.0}) {
      // 64 * 12.5^2 = 1e4. The last query block has one row.
      const SparseOutcome outcome = RunSparse(
          {.type = type, .query_lengths = {129}, .key_lengths = {300}, .density = 1, .scale = scale, .offset = 12.5},
          random, stream);
      EXPECT_TRUE(std::ranges::all_of(outcome.output, [](double value) { return std::isfinite(value); }));
      for (size_t row = 0; row < outcome.lse.size(); ++row) {
        ASSERT_NEAR(std::abs(outcome.expected_lse[row]), 1e4, 1e3);
        ASSERT_NEAR(outcome.lse[row] / outcome.expected_lse[row], 1, 1e-5);
      }
    }
  }
}

// With a scale of 0, four keys weigh exactly a quarter each. Means of neighbouring numbers then fall on ties, and to
// either side of them.
TEST_F(BlockSparseOnEveryPath, OutputsRoundToNearestEven) {
  for (const aclDataType type : {ACL_BF16, ACL_FLOAT16}) {
    constexpr int64_t kHeads = 128;
    // Finite numbers, above those that bfloat16 arithmetic flushes to zero.
    const int lowest = type == ACL_BF16 ? 0x200 : 0;
    const int highest = type == ACL_BF16 ? 0x7D00 : 0x7BF0;
    Random random(4);
    std::vector<double> values(kHeads * 4 * 64);
    std::vector<double> expected(kHeads * 64);
    for (size_t column = 0; column < expected.size(); ++column) {
      const int64_t base = random.Between(lowest, highest) + random.OneOf({0, 0x8000});
      for (size_t key = 0; key < 4; ++key) {
        const auto bits = static_cast<uint16_t>(base + random.Between(0, 1));
        expected[column] += values[(column / 64 * 4 + key) * 64 + column % 64] =
            Decode(reinterpret_cast<const std::byte*>(&bits), type);
      }
      expected[column] = RoundTo(type, expected[column] / 4);
    }
    BlockSparseCall call = BlockSparseCall::Ones(kHeads, 1, 4);
    const DeviceTensor output(type, {1, kHeads, 1, 64});
    call.output = output;
    call.query.emplace(type, output.shape()).Fill([] { return 1; });
    call.key.emplace(type, Shape{1, kHeads, 4, 64}).Fill([] { return 1; });
    call.value.emplace(type, Shape{1, kHeads, 4, 64}).Write(values);
    call.scale = 0;
    ASSERT_OK(call.Run(stream));
    EXPECT_EQ(output.Read(), expected);
  }
}

TEST_F(BlockSparseOnEveryPath, DroppedBlocksMayHoldNaN) {
  BlockSparseCall call = BlockSparseCall::Ones(1, 40, 256);
  call.block_mask->Write({0, 1});
  for (const auto& tensor : {call.key, call.value}) {
    tensor->Fill([index = 0]() mutable { return index++ < 128 * 64 ? NAN : 1; });
  }
  ASSERT_OK(call.Run(stream));
  EXPECT_THAT(call.output->Read(), testing::Each(1.0));
  EXPECT_THAT(call.lse->Read(), testing::Each(testing::DoubleNear(8 + std::log(128), 1e-4)));
}

TEST_F(BlockSparseOnEveryPath, NaNInAKeptBlockShows) {
  BlockSparseCall call = BlockSparseCall::Ones(1, 40, 256);
  call.key->Fill([index = 0]() mutable { return index++ == 77 ? NAN : 1; });
  ASSERT_OK(call.Run(stream));
  EXPECT_THAT(call.output->Read(), testing::Each(testing::IsNan()));
}

}  // namespace
}  // namespace foothill::test
