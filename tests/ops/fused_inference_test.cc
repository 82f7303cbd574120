#include <numeric>

#include "support/device.h"
#include "support/fused_call.h"
#include "support/reference_attention.h"

namespace foothill::test {
namespace {

// A tensor of [sequences, heads, tokens, features] in one of the operator's layouts. TND has one sequence.
struct LaidOutHeads {
  LaidOutHeads(aclDataType type, const std::string& layout, const Shape& dims, Random& random)
      : heads_first(layout == "BNSD"), size(dims), tensor(Make(type, layout, dims, random)) {}

  static DeviceTensor Make(aclDataType type, const std::string& layout, const Shape& dims, Random& random) {
    Shape shape = layout == "BNSD" ? dims : Shape{dims[0], dims[2], dims[1], dims[3]};
    if (layout == "TND") shape.erase(shape.begin());
    if (layout == "BSH") shape = {dims[0], dims[2], dims[1] * dims[3]};
    return {type, shape, random.Chance(0.3) ? ScatteredStrides(shape, random) : Shape()};
  }

  LaidOutHeads& Fill(Random& random) {
    values = tensor.Fill([&] { return random.Normal(); });
    return *this;
  }

  double* Row(int64_t sequence, int64_t head, int64_t token) {
    return &values[(sequence * size[1] * size[2] + (heads_first ? head * size[2] + token : token * size[1] + head)) *
                   size[3]];
  }

  bool heads_first;
  Shape size;
  DeviceTensor tensor;
  std::vector<double> values = std::vector<double>(CountOf(size));
};

class FusedScene {
 public:
  enum class Keys : uint8_t { kOneTensor, kList, kPaged, kAfterPrefix };

  FusedScene(Random& random, Keys kind) : random_(random), kind_(kind) {
    const bool may_pack = kind == Keys::kOneTensor || kind == Keys::kPaged;
    call_.layout = random.OneOf<std::string>({"BSH", "BSND", "BNSD", "BNSD_BSND", may_pack ? "TND" : "BSND"});
    layout_ = call_.layout.substr(0, 4);
    packed_ = layout_ == "TND";
    decodes_ = !packed_ && call_.layout != "BNSD_BSND" && random.Chance(0.3);
    call_.heads = kv_heads_ * random.Between(1, 3);
    call_.kv_heads = call_.heads == kv_heads_ && random.Chance(0.5) ? 0 : kv_heads_;
    call_.inner_precise = random.Between(0, 3);
    call_.scale = 1 / std::sqrt(size_);
    DrawLengths();
    DrawKeys();
    DrawMask();
    if (random.Chance(0.5)) DrawShift();
  }

  void Check(aclrtStream stream) {
    const Shape dims = {packed_ ? 1 : batch_, call_.heads, query_rows_, size_};
    LaidOutHeads query = LaidOutHeads(type_, layout_, dims, random_).Fill(random_);
    LaidOutHeads output(type_, call_.layout == "BNSD_BSND" ? "BSND" : layout_, dims, random_);
    LaidOutHeads lse(ACL_FLOAT, packed_ ? "TND" : "BNSD", {dims[0], dims[1], dims[2], 1}, random_);
    std::ranges::fill(lse.values, -INFINITY);
    for (int64_t sequence = 0, first = 0; sequence < batch_; first += packed_ ? queries_[sequence] : 0, ++sequence) {
      for (int64_t row = 0; row < call_.heads * queries_[sequence]; ++row) {
        const int64_t head = row % call_.heads;
        const auto of = [&](LaidOutHeads& heads) {
          return heads.Row(packed_ ? 0 : sequence, head, first + row / call_.heads);
        };
        *of(lse) = AttendRow(KeysSeenBy(sequence, head, row / call_.heads, of(query)), size_, of(output));
      }
    }

    call_.query = query.tensor;
    call_.output = output.tensor;
    call_.lse = lse.tensor;
    call_.lse_flag = random_.Chance(0.7);
    SCOPED_TRACE(testing::PrintToString(std::tuple(call_.layout, call_.sparse_mode, queries_, own_keys_)));
    ASSERT_OK(call_.Run(stream));
    EXPECT_LE(RelativeL2(output.tensor.Read(), output.values), AccuracyBound(type_));
    EXPECT_TRUE(output.tensor.GapsUntouched());
    if (call_.lse_flag) {
      EXPECT_THAT(lse.tensor.Read(), testing::Pointwise(testing::DoubleNear(5e-3), lse.values));
    } else {
      EXPECT_TRUE(lse.tensor.Untouched());
    }
  }

 private:
  // Returns the lengths, and sets what the call is given for them.
  Shape DrawLengthsUpTo(int64_t most, bool totals, bool required, Shape& given) {
    Shape lengths(batch_, most);
    if (!required && random_.Chance(0.3)) return lengths;
    for (int64_t& length : lengths) length = random_.Chance(0.1) ? 0 : random_.Between(1, most);
    given = lengths;
    if (totals) {
      std::partial_sum(lengths.begin(), lengths.end(), given.begin());
    } else if (random_.Chance(0.2)) {
      lengths.assign(batch_, lengths[0]);
      given.resize(1);
    } else if (random_.Chance(0.2)) {
      given.push_back(-1);
    }
    return lengths;
  }

  void DrawLengths() {
    query_rows_ = decodes_ ? 1 : random_.Between(2, random_.Chance(0.2) ? 80 : 12);
    key_rows_ = random_.Between(1, random_.Chance(0.3) ? 200 : 30);
    const bool paged = kind_ == Keys::kPaged;
    queries_ = DrawLengthsUpTo(query_rows_, packed_, packed_, call_.query_lengths);
    own_keys_ = DrawLengthsUpTo(key_rows_, packed_ && !paged, packed_ || paged, call_.key_lengths);
    if (decodes_) queries_.assign(batch_, 1);
    if (packed_) query_rows_ = std::max<int64_t>(call_.query_lengths.back(), 1);
  }

  void DrawKeys() {
    const auto add = [&](const std::string& layout, int64_t sequences, int64_t tokens) {
      for (auto* side : {&keys_, &values_})
        side->emplace_back(type_, layout, Shape{sequences, kv_heads_, tokens, size_}, random_).Fill(random_);
    };
    if (kind_ == Keys::kList) {
      for (int64_t& length : own_keys_) {
        if (call_.key_lengths.empty()) length = random_.Between(1, key_rows_);
        add(layout_, 1, std::max<int64_t>(length, 1));
      }
    } else if (kind_ == Keys::kPaged) {
      call_.block_size = decodes_ || packed_ ? 16 : 128;
      add(random_.Chance(0.5) ? "BSH" : "BNSD", 3, call_.block_size);
      call_.block_table = DeviceTensor(ACL_INT32, {batch_, key_rows_ / call_.block_size + 1});
      pages_ = call_.block_table->Fill([&] { return random_.Between(0, 2); });
    } else {
      add(layout_, packed_ ? 1 : batch_, packed_ ? std::max<int64_t>(call_.key_lengths.back(), 1) : key_rows_);
    }
    for (size_t index = 0; index < keys_.size(); ++index) {
      call_.keys.push_back(keys_[index].tensor);
      call_.values.push_back(values_[index].tensor);
    }
    if (kind_ != Keys::kAfterPrefix) return;
    add(layout_, 1, prefix_ = random_.Between(1, 20));
    call_.key_prefix = keys_[1].tensor;
    call_.value_prefix = values_[1].tensor;
    if (random_.Chance(0.5)) call_.prefix_length = {prefix_ = random_.Between(0, prefix_)};
  }

  // [sequences or 1, heads, queries, keys], with some spare keys.
  Shape ScoresShape(int64_t heads) {
    return {random_.Chance(0.5) ? 1 : batch_, heads, query_rows_, prefix_ + key_rows_ + random_.Between(0, 3)};
  }

  void DrawMask() {
    const int64_t mode = call_.sparse_mode = random_.Between(0, 4);
    call_.pre_tokens = random_.OneOf<int64_t>({INT32_MAX, INT64_MAX, 0, 5, 20});
    call_.next_tokens = random_.OneOf<int64_t>({INT32_MAX, 0, 3});
    if (mode >= 2 && !(decodes_ && random_.Chance(0.5))) {
      // The triangle is never read, so it needs no memory.
      const Shape shape = random_.Chance(0.5) ? Shape{2048, 2048} : Shape{1, 1, 2048, 2048};
      call_.mask = DeviceTensor(ACL_BOOL, shape, Shape(shape.size(), 0));
      return;
    }
    if (random_.Chance(0.4) && (mode == 0 || decodes_)) return;
    Shape shape = mask_shape_ = ScoresShape(1);
    const int64_t rank = random_.Between(decodes_ || shape[0] == 1 ? 2 : 3, 4);
    if (rank < 4) shape.erase(shape.begin() + 1);
    if (rank < 3) shape.erase(shape.begin() + (decodes_ ? 1 : 0));
    call_.mask = DeviceTensor(random_.OneOf({ACL_BOOL, ACL_INT8, ACL_UINT8}), shape);
    hidden_ = call_.mask->Fill([&] { return random_.Chance(0.3) ? 1 : 0; });
  }

  void DrawShift() {
    const bool shared = random_.Chance(0.5);
    shift_shape_ = ScoresShape(shared ? 1 : call_.heads);
    const auto [sequences, rows, columns] = std::tuple(shift_shape_[0], shift_shape_[2], shift_shape_[3]);
    // With a head stride of 0, the last head's values stay.
    call_.pse_shift = DeviceTensor(type_, {sequences, call_.heads, rows, columns},
                                   {shift_shape_[1] * rows * columns, shared ? 0 : rows * columns, columns, 1});
    call_.pse_shift->Fill([&] { return random_.Chance(0.2) ? -INFINITY : random_.Normal(); });
    shifts_ = call_.pse_shift->Read();
    shift_shape_[1] = call_.heads;
  }

  bool InBand(int64_t sequence, int64_t query, int64_t key) const {
    const int64_t mode = call_.sparse_mode;
    if (decodes_ || mode == 1 || (mode == 0 && !call_.mask)) return true;
    const int64_t ahead = key - query - (mode >= 3 ? prefix_ + own_keys_[sequence] - queries_[sequence] : 0);
    return mode == 2 || mode == 3 ? ahead <= 0 : -ahead <= call_.pre_tokens && ahead <= call_.next_tokens;
  }

  const double* KeyRow(std::vector<LaidOutHeads>& side, int64_t sequence, int64_t head, int64_t key) const {
    if (key < prefix_) return side[1].Row(0, head, key);
    if (kind_ == Keys::kList) return side[sequence].Row(0, head, key);
    if (kind_ == Keys::kPaged) {
      const double page = pages_[sequence * call_.block_table->shape()[1] + key / call_.block_size];
      return side[0].Row(static_cast<int64_t>(page), head, key % call_.block_size);
    }
    if (packed_) return side[0].Row(0, head, call_.key_lengths[sequence] - own_keys_[sequence] + key);
    return side[0].Row(sequence, head, key - prefix_);
  }

  std::vector<VisibleKey> KeysSeenBy(int64_t sequence, int64_t head, int64_t query, const double* features) {
    std::vector<VisibleKey> seen;
    const int64_t kv_head = head / (call_.heads / kv_heads_);
    for (int64_t key = 0; key < prefix_ + own_keys_[sequence]; ++key) {
      const auto of = [&](const std::vector<double>& values, const Shape& shape) {
        return values.empty()
                   ? 0
                   : values[((sequence % shape[0] * shape[1] + head % shape[1]) * shape[2] + query) * shape[3] + key];
      };
      const double shift = of(shifts_, shift_shape_);
      if (!InBand(sequence, query, key) || of(hidden_, mask_shape_) != 0 || std::isinf(shift)) continue;
      seen.push_back({key, Dot(features, KeyRow(keys_, sequence, kv_head, key), size_) * call_.scale + shift,
                      KeyRow(values_, sequence, kv_head, key)});
    }
    return seen;
  }

  Random& random_;
  const Keys kind_;
  const aclDataType type_ = random_.OneOf({ACL_FLOAT16, ACL_BF16});
  const int64_t batch_ = random_.Between(1, 3);
  const int64_t kv_heads_ = random_.Between(1, 2);
  const int64_t size_ = random_.OneOf<int64_t>({16, 48, 64});
  FusedCall call_;
  std::string layout_;
  bool packed_ = false;
  bool decodes_ = false;
  int64_t query_rows_ = 0;
  int64_t key_rows_ = 0;
  int64_t prefix_ = 0;
  Shape queries_, own_keys_, mask_shape_, shift_shape_;
  std::vector<LaidOutHeads> keys_, values_;
  std::vector<double> pages_, hidden_, shifts_;
};

class FusedInferAttention : public DeviceTest {
 protected:
  void CheckScenes(FusedScene::Keys kind, uint64_t count) {
    for (uint64_t seed = 0; seed < count * TestRounds(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Random random(seed * 4 + static_cast<uint64_t>(kind));
      FusedScene(random, kind).Check(stream);
    }
  }
};

TEST_F(FusedInferAttention, OneTensorOfKeys) { CheckScenes(FusedScene::Keys::kOneTensor, 24); }
TEST_F(FusedInferAttention, AListOfKeys) { CheckScenes(FusedScene::Keys::kList, 8); }
TEST_F(FusedInferAttention, PagedKeys) { CheckScenes(FusedScene::Keys::kPaged, 10); }
TEST_F(FusedInferAttention, ASharedPrefix) { CheckScenes(FusedScene::Keys::kAfterPrefix, 8); }

TEST_F(FusedInferAttention, NoKeysGiveZeros) {
  FusedCall call = FusedCall::Small();
  call.keys = call.values = {DeviceTensor(ACL_FLOAT16, {1, 0, 1, 16})};
  ASSERT_OK(call.Run(stream));
  EXPECT_THAT(call.output->Read(), testing::Each(0));
}

TEST_F(FusedInferAttention, BadArgumentsAreRefusedByName) {
  const auto expect_refused = [&](auto member, auto value, const std::string& text, int code = 161002) {
    FusedCall call = FusedCall::Small();
    call.*member = std::move(value);
    EXPECT_REFUSED(call.Run(stream), code, text);
  };
  const auto halves = [](const Shape& shape) { return DeviceTensor(ACL_FLOAT16, shape); };
  expect_refused(&FusedCall::query, std::nullopt, "query is null", 161001);
  expect_refused(&FusedCall::lse_flag, true, "softmaxLse is null", 161001);
  expect_refused(&FusedCall::antiquant_scale, halves({2}),
                 "antiquantScale is given, expected null: Foothill has no quantised");
  expect_refused(&FusedCall::keys, std::vector{DeviceTensor(ACL_INT8, {1, 4, 1, 16})}, "key is INT8");
  expect_refused(&FusedCall::keys, std::vector(2, halves({1, 4, 1, 16})), "key and value have 2 and 1 tensors");
  expect_refused(&FusedCall::values, std::vector{halves({1, 5, 1, 16})}, "value is [1,5,1,16]");
  expect_refused(&FusedCall::output, halves({1, 1, 2, 16}), "attentionOut is [1,1,2,16]");
  expect_refused(&FusedCall::layout, "NBSD", "inputLayout is");
  expect_refused(&FusedCall::heads, 2, "expected 2 heads");
  expect_refused(&FusedCall::kv_heads, 2, "numKeyValueHeads is 2");
  expect_refused(&FusedCall::sparse_mode, 5, "sparseMode is 5");
  expect_refused(&FusedCall::sparse_mode, 1, "sparseMode 1 needs it");
  expect_refused(&FusedCall::inner_precise, 4, "innerPrecise is 4");
  expect_refused(&FusedCall::mask, DeviceTensor(ACL_BOOL, {2, 3}), "attenMask is [2,3], which does not cover");
  expect_refused(&FusedCall::mask, halves({2, 4}), "attenMask is FLOAT16");
  expect_refused(&FusedCall::pse_shift, halves({2, 1, 2, 4}), "pseShift is [2,1,2,4]");
  expect_refused(&FusedCall::key_lengths, Shape{5}, "actualSeqLengthsKv[0] is 5");
  expect_refused(&FusedCall::block_table, DeviceTensor(ACL_INT32, {1, 1}), "key is [1,4,1,16] in layout BNSD");
  expect_refused(&FusedCall::key_prefix, halves({1, 4, 1, 16}), "give both or neither");

  FusedCall call = FusedCall::Small();
  call.key_lengths = {3};
  call.kv_padding = DeviceTensor(ACL_INT64, {1});
  EXPECT_REFUSED(call.Run(stream), 161002, "kvPaddingSize is given");
  call.kv_padding.reset();
  call.sparse_mode = 3;
  call.mask = DeviceTensor(ACL_BOOL, {2, 4});
  EXPECT_REFUSED(call.Run(stream), 161002, "expected the [2048,2048] triangle");
  call.layout = "TND";
  call.query = call.output = halves({4, 1, 16});
  call.keys = call.values = {halves({4, 1, 16})};
  call.query_lengths = {3, 1};
  EXPECT_REFUSED(call.Run(stream), 161002, "actualSeqLengths is [3,1], expected running totals");
}

}  // namespace
}  // namespace foothill::test
