#include "support/sparse_scene.h"

#include <cmath>
#include <numeric>

#include "support/device.h"

namespace foothill::test {

SparseCase RandomSparseCase(Random& random) {
  SparseCase config;
  config.type = random.OneOf({ACL_BF16, ACL_FLOAT16});
  config.layout = random.OneOf({"TND", "BNSD", "BSND"});
  config.kv_heads = random.Between(1, 2);
  config.group = random.Between(1, 3);
  config.size = random.OneOf({64, 128});
  config.block_queries = random.OneOf({1, 2, 3, 8, 17, 64, 100, 128, 128, 512});
  config.block_keys = random.OneOf({128, 128, 256, 384});
  config.query_lengths = config.key_lengths = {};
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

SparseCase RandomExtendedCase(Random& random) {
  SparseCase config = RandomSparseCase(random);
  config.type = random.OneOf({ACL_BF16, ACL_BF16, ACL_FLOAT16, ACL_FLOAT});
  config.inner_precise = 0;
  config.size = random.OneOf<int64_t>({random.Between(1, 40), random.Between(1, 40), random.Between(41, 255), 32, 256});
  config.scale = random.OneOf({1.0, 1.0, -0.7}) / std::sqrt(config.size);
  config.block_keys = random.OneOf({16, 32, 48, 128, 144});
  config.has_block_mask = random.Chance(0.7);
  config.heads_share_blocks = random.Chance(0.3);
  config.mask_type = random.Between(0, 4);
  if (config.mask_type == 1 || (config.mask_type == 0 && random.Chance(0.8)))
    config.token_mask_rank = random.OneOf({2, 4});
  if (config.mask_type != 0 || config.token_mask_rank != 0) {
    config.tokens_before =
        random.OneOf<int64_t>({INT64_MAX, INT32_MAX, 0, random.Between(-20, 200), random.Between(0, 200)});
    config.tokens_after = random.OneOf<int64_t>({INT64_MAX, 0, random.Between(-20, 60), random.Between(0, 60)});
    config.tokens_after = std::max(config.tokens_after, -config.tokens_before);
  }
  return config;
}

void WithExtensions(const std::function<void(aclrtStream)>& body) {
  InFreshProcess({{"FOOTHILL_EXTENSIONS", "1"}}, [&] { body(Device().stream); });
}

TokenRows::TokenRows(const SparseCase& config, Shape sequence_lengths, int64_t head_count)
    : layout(config.layout),
      lengths(std::move(sequence_lengths)),
      heads(head_count),
      starts(lengths.size()),
      padded(std::ranges::max(lengths) + (layout == "TND" ? 0 : config.padding)),
      spare(layout == "TND" ? config.padding : 0) {
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), int64_t{0});
}

Shape TokenRows::ShapeWith(int64_t features) const {
  if (layout == "TND") return {starts.back() + lengths.back() + spare, heads, features};
  if (layout == "BNSD") return {std::ssize(lengths), heads, padded, features};
  return {std::ssize(lengths), padded, heads, features};
}

int64_t TokenRows::Row(int64_t sequence, int64_t head, int64_t token) const {
  if (layout == "TND") return (starts[sequence] + token) * heads + head;
  if (layout == "BNSD") return (sequence * heads + head) * padded + token;
  return (sequence * padded + token) * heads + head;
}

std::vector<double> TokenRows::Noise(int64_t features, double offset, Random& random, double rise) const {
  std::vector<double> values(CountOf(ShapeWith(features)), NAN);
  for (int64_t plane = 0; plane < std::ssize(lengths) * heads; ++plane) {
    for (int64_t token = 0; token < lengths[plane / heads]; ++token) {
      const int64_t rises = token / 128;
      std::generate_n(&values[Row(plane / heads, plane % heads, token) * features], features,
                      [&] { return offset + rise * static_cast<double>(rises) + random.Normal(); });
    }
  }
  return values;
}

SparseScene::SparseScene(SparseCase sparse_case, Random& random)
    : config(std::move(sparse_case)),
      queries(config, config.query_lengths, config.kv_heads * config.group),
      keys(config, config.key_lengths, config.kv_heads),
      random_(random) {
  const int64_t size = config.size;
  q = call.query.emplace(Make(config.type, queries.ShapeWith(size))).Write(queries.Noise(size, config.offset, random));
  k = call.key.emplace(Make(config.type, keys.ShapeWith(size)))
          .Write(keys.Noise(size, config.offset, random, config.key_rise));
  v = call.value.emplace(Make(config.type, keys.ShapeWith(size))).Write(keys.Noise(size, 0, random));
  call.output = Make(config.type, queries.ShapeWith(size));
  call.lse = Make(ACL_FLOAT, queries.ShapeWith(1));
  call.lse_flag = 1;
  call.query_layout = call.key_layout = config.layout;
  std::tie(call.kv_heads, call.scale, call.inner_precise) =
      std::tie(config.kv_heads, config.scale, config.inner_precise);
  std::tie(call.mask_type, call.tokens_before, call.tokens_after) =
      std::tie(config.mask_type, config.tokens_before, config.tokens_after);
  if (config.layout == "TND" || queries.lengths.size() > 1 || config.padding > 0) {
    std::tie(call.query_lengths, call.key_lengths) = std::tie(queries.lengths, keys.lengths);
  }
  if (config.has_block_mask) MakeBlockMask();
  if (config.token_mask_rank != 0) MakeTokenMask();
  if (config.poisons_unseen_keys) PoisonUnseenKeys();
  if (config.page_size != 0) MakePages();
}

DeviceTensor SparseScene::Make(aclDataType type, const Shape& shape) const {
  if (!config.strided) return {type, shape};
  return {type, shape, ScatteredStrides(shape, random_), random_.Between(0, 5)};
}

void SparseScene::MakeBlockMask() {
  const int64_t key_tokens = config.page_size != 0 ? std::ranges::max(keys.lengths) : keys.padded;
  const int64_t rows = (queries.padded + config.block_queries - 1) / config.block_queries;
  const int64_t columns = (key_tokens + config.block_keys - 1) / config.block_keys;
  block_grid_ = {std::ssize(queries.lengths), queries.heads, rows, columns};
  const DeviceTensor mask = config.heads_share_blocks
                                ? DeviceTensor(ACL_INT8, block_grid_, {rows * columns, 0, columns, 1})
                                : Make(ACL_INT8, block_grid_);
  mask.Fill([&, index = int64_t{0}]() mutable {
    const bool keep = index++ % columns >= config.dropped_first_blocks && random_.Chance(config.density);
    return keep ? random_.OneOf({1, 1, 2, -1, -128}) : 0;
  });
  kept_ = mask.Read();
  call.block_mask = mask;
  call.block_shape = {config.block_queries, config.block_keys};
}

// Patches that are all visible, all hidden or mixed, since the kernels treat each kind apart.
void SparseScene::MakeTokenMask() {
  const bool planes = config.token_mask_rank == 4;
  const int64_t rows = std::ranges::max(queries.lengths) + random_.OneOf({0, 5});
  const int64_t columns = std::ranges::max(keys.lengths) + random_.OneOf({0, 5});
  token_grid_ = {planes ? random_.OneOf<int64_t>({1, std::ssize(queries.lengths)}) : 1,
                 planes ? random_.OneOf<int64_t>({1, queries.heads}) : 1, rows, columns};
  const int64_t height = random_.OneOf({5, 70, 1000});
  const int64_t width = random_.OneOf({23, 140});
  std::vector<double> chances(31);
  std::ranges::generate(chances, [&] { return random_.OneOf({0.0, 0.0, 1.0, 0.4}); });
  call.token_mask = Make(random_.OneOf({ACL_INT8, ACL_UINT8, ACL_BOOL}), planes ? token_grid_ : Shape{rows, columns});
  hidden_ = call.token_mask->Fill([&, index = int64_t{-1}]() mutable {
    const int64_t row = ++index / columns;
    const int64_t patch = row / rows * 11 + row % rows / height * 7 + index % columns / width;
    return random_.Chance(chances[patch % 31]) ? 1 : 0;
  });
}

void SparseScene::PoisonUnseenKeys() {
  std::vector<bool> seen(k.size() / config.size);
  ForEachQuery([&](int64_t /*row*/, const std::vector<VisibleKey>& visible) {
    for (const VisibleKey& key : visible) seen[key.position] = true;
  });
  for (size_t index = 0; index < k.size(); ++index) {
    if (!seen[index / config.size]) k[index] = v[index] = NAN;
  }
  call.key->Write(k);
  call.value->Write(v);
}

// Pages in a random order. Spare pages and slots hold NaN, and spare entries of the table are out of range.
void SparseScene::MakePages() {
  const int64_t slots = config.page_size;
  const int64_t size = config.size;
  const int64_t batch = std::ssize(keys.lengths);
  const int64_t entries = std::ranges::max(keys.lengths) / slots + 1;
  const int64_t pages = batch * entries;
  std::vector<double> table(pages);
  std::iota(table.begin(), table.end(), 0);
  for (int64_t index = 0; index < pages; ++index) std::swap(table[index], table[random_.Between(index, pages - 1)]);
  for (int64_t index = 0; index < pages; ++index) {
    if (index % entries * slots >= keys.lengths[index / entries]) table[index] = random_.OneOf({-1, INT32_MAX});
  }
  call.block_table.emplace(Make(ACL_INT32, {batch, entries})).Write(table);

  const bool heads_first = config.page_layout == "PA_BNBD" || config.page_layout == "4-D";
  Shape shape = heads_first ? Shape{pages, keys.heads, slots, size} : Shape{pages, slots, keys.heads, size};
  if (config.page_layout == "3-D") shape = {pages, slots, keys.heads * size};
  const auto pool_of = [&](const std::vector<double>& values) {
    std::vector<double> pool(CountOf(shape), NAN);
    for (int64_t plane = 0; plane < batch * keys.heads; ++plane) {
      const int64_t b = plane / keys.heads;
      const int64_t h = plane % keys.heads;
      for (int64_t j = 0; j < keys.lengths[b]; ++j) {
        const auto page = static_cast<int64_t>(table[b * entries + j / slots]);
        const int64_t row =
            heads_first ? (page * keys.heads + h) * slots + j % slots : (page * slots + j % slots) * keys.heads + h;
        std::copy_n(&values[keys.Row(b, h, j) * size], size, &pool[row * size]);
      }
    }
    DeviceTensor tensor = Make(config.type, shape);
    tensor.Write(pool);
    return tensor;
  };
  call.key = pool_of(k);
  call.value = pool_of(v);
  call.page_size = slots;
  call.key_lengths = keys.lengths;
  if (config.page_layout.starts_with("PA_")) call.key_layout = config.page_layout;
}

bool SparseScene::Sees(int64_t sequence, int64_t head, int64_t query, int64_t key) const {
  const auto at = [&](const Shape& grid, int64_t row, int64_t column) {
    return ((sequence % grid[0] * grid[1] + head % grid[1]) * grid[2] + row) * grid[3] + column;
  };
  if (config.has_block_mask && kept_[at(block_grid_, query / config.block_queries, key / config.block_keys)] == 0)
    return false;
  if (config.token_mask_rank != 0 && hidden_[at(token_grid_, query, key)] != 0) return false;
  const int64_t shift = config.mask_type >= 3 ? keys.lengths[sequence] - queries.lengths[sequence] : 0;
  const int64_t ahead = key - query - shift;
  switch (config.mask_type) {
    case 1: return true;
    case 2:
    case 3: return ahead <= 0;
    default: return -ahead <= config.tokens_before && ahead <= config.tokens_after;
  }
}

void SparseScene::ForEachQuery(const std::function<void(int64_t, const std::vector<VisibleKey>&)>& visit) const {
  const int64_t size = config.size;
  for (int64_t plane = 0; plane < std::ssize(queries.lengths) * queries.heads; ++plane) {
    const int64_t b = plane / queries.heads;
    const int64_t h = plane % queries.heads;
    for (int64_t i = 0; i < queries.lengths[b]; ++i) {
      const int64_t row = queries.Row(b, h, i);
      std::vector<VisibleKey> visible;
      for (int64_t j = 0; j < keys.lengths[b]; ++j) {
        if (!Sees(b, h, i, j)) continue;
        const int64_t at = keys.Row(b, h / config.group, j);
        visible.push_back(
            {at, static_cast<float>(config.scale) * Dot(&q[row * size], &k[at * size], size), &v[at * size]});
      }
      visit(row, visible);
    }
  }
}

SparseOutcome SparseScene::Run(aclrtStream stream) const {
  EXPECT_OK(call.Run(stream));
  EXPECT_TRUE(call.output->GapsUntouched());
  EXPECT_TRUE(call.lse->GapsUntouched());
  SparseOutcome outcome{call.output->Read(), std::vector<double>(q.size()), call.lse->Read(),
                        std::vector<double>(q.size() / config.size, -INFINITY)};
  ForEachQuery([&](int64_t row, const std::vector<VisibleKey>& visible) {
    outcome.expected_lse[row] = AttendRow(visible, config.size, &outcome.expected_output[row * config.size]);
  });
  return outcome;
}

void SparseScene::ExpectAccurate(aclrtStream stream) const {
  const SparseOutcome outcome = Run(stream);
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

}  // namespace foothill::test
