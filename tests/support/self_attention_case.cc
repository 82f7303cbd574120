#include "support/self_attention_case.h"

#include <cmath>
#include <numeric>

#include "support/reference_attention.h"

namespace foothill::test {
namespace {

// Query, key, value or output.
struct HeadRows {
  HeadRows(const SelfAttentionCase& config, Shape sequence_lengths, int64_t head_count, int64_t size, bool keys)
      : lengths(std::move(sequence_lengths)),
        heads(head_count),
        features(size),
        bnsd(config.param.inputLayout == atb::infer::TYPE_BNSD),
        padded(bnsd || (keys && config.padded_keys)) {
    const int64_t used = padded ? std::ranges::max(lengths) : std::accumulate(lengths.begin(), lengths.end(), 0L);
    tokens = std::max<int64_t>(used + config.spare_tokens, 1);
    shape = config.flat ? Shape{tokens, heads * features} : Shape{tokens, heads, features};
    if (padded) shape = {std::ssize(lengths), bnsd ? heads : tokens, bnsd ? tokens : heads, features};
  }

  int64_t At(int64_t sequence, int64_t head, int64_t token) const {
    if (bnsd) return ((sequence * heads + head) * tokens + token) * features;
    const int64_t start = padded ? sequence * tokens : std::accumulate(lengths.begin(), lengths.begin() + sequence, 0L);
    return ((start + token) * heads + head) * features;
  }

  // Tokens that no sequence uses are NaN, where the type has one.
  AtbArgument Fill(aclDataType type, Random& random) {
    values.assign(CountOf(shape), type == ACL_INT8 ? 127 : NAN);
    for (int64_t plane = 0; plane < std::ssize(lengths) * heads; ++plane) {
      for (int64_t token = 0; token < lengths[plane / heads]; ++token) {
        std::generate_n(&values[At(plane / heads, plane % heads, token)], features,
                        [&] { return type == ACL_INT8 ? random.Between(-128, 127) : random.Normal(); });
      }
    }
    const DeviceTensor tensor(type, shape);
    values = tensor.Write(values);
    return tensor;
  }

  Shape lengths;
  int64_t heads;
  int64_t features;
  bool bnsd;
  bool padded;
  int64_t tokens;
  Shape shape;
  std::vector<double> values;
};

class ReferenceMask {
 public:
  explicit ReferenceMask(const SelfAttentionCase& config) : config_(config), type_(config.param.maskType) {}

  AtbArgument Make(Random& random) {
    const Shape& shape = config_.mask_shape;
    rows_ = shape[shape.size() - 2];
    columns_ = shape.back();
    const Shape planes = {CountOf(shape) / rows_ / columns_, rows_, columns_};
    const bool table = shape.size() == 2 && rows_ < std::ranges::max(config_.query_lengths);
    const bool strips = HasSlopes() && shape.size() == 3;
    const aclFormat format = config_.nz ? ACL_FORMAT_FRACTAL_NZ : ACL_FORMAT_ND;
    if (!strips && (table || (type_ > 2 && type_ != 7))) {
      return {DeviceTensor(config_.type, config_.nz ? Shape{1, columns_ / 16, rows_, 16} : shape), format};
    }
    values_.resize(CountOf(shape));
    for (int64_t index = 0; index < std::ssize(values_); ++index) {
      values_[index] = RoundTo(config_.type, Draw(index / columns_ % rows_, index % columns_, random));
    }
    if (config_.nz) return {NzTensor(config_.type, planes, values_, NAN), format};
    const DeviceTensor tensor(config_.byte_mask ? ACL_INT8 : config_.type, shape);
    tensor.Write(values_);
    return tensor;
  }

  bool HasSlopes() const { return type_ >= 4 && type_ <= 6; }

  // -infinity hides the key.
  double Bias(int64_t b, int64_t h, int64_t i, int64_t j, double slope) const {
    if (j > i && (type_ >= 3 || config_.param.isTriuMask == 1)) return -INFINITY;
    if (type_ >= 7 && j <= i - config_.param.windowSize) return -INFINITY;
    if (values_.empty()) {
      if (!HasSlopes()) return 0;
      return slope * (type_ == 4 ? i - j : type_ == 5 ? std::sqrt(i - j) : j);
    }
    if (HasSlopes()) return values_[(h * rows_ + i - j / 128 * 128) * columns_ + j % 128];
    const size_t rank = config_.mask_shape.size();
    const int64_t plane = rank == 2 ? 0 : rank == 4 ? b * config_.param.headNum + h : type_ == 1 ? b : h;
    const double value = values_[(plane * rows_ + i) * columns_ + j];
    if (type_ == 2) return value;
    return (IsFlag() ? value != 0 : value <= -10000) ? -INFINITY : value;
  }

 private:
  bool IsAlibi() const { return type_ == 2 || HasSlopes(); }
  bool IsFlag() const {
    const bool precise = config_.param.kernelType == AttentionParam::KERNELTYPE_HIGH_PRECISION;
    return !IsAlibi() && (config_.byte_mask || config_.type == ACL_BF16 || precise);
  }

  double Draw(int64_t row, int64_t column, Random& random) const {
    using Pattern = SelfAttentionCase::Pattern;
    const bool noise = config_.pattern == Pattern::kNoise;
    // Every seventh row of a late start has no key at all.
    const bool hidden = noise                                 ? random.Chance(0.3)
                        : config_.pattern == Pattern::kCausal ? column > row
                                                              : column < 140 + row % 50 || row % 7 == 3;
    if (!hidden) return noise && !IsFlag() ? random.Normal() : 0;
    if (IsAlibi()) return -INFINITY;
    if (config_.byte_mask) return random.OneOf({1, -128});
    return IsFlag() ? random.OneOf<double>({1, 1, -INFINITY, 1e-7}) : random.OneOf<double>({-1e4, -6e4, -INFINITY});
  }

  const SelfAttentionCase& config_;
  const int type_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  std::vector<double> values_;
};

// Keys go in runs of 128. In each, the weights are whole steps, relative to the largest score so far.
void AttendQuantized(const std::vector<VisibleKey>& keys, int64_t size, double step, double unit, double* output,
                     double* slack) {
  if (keys.empty()) return;
  const double largest = std::ranges::max(keys, {}, &VisibleKey::score).score;
  double total = 0;
  for (const VisibleKey& key : keys) total += std::exp(key.score - largest);
  double so_far = -INFINITY;
  auto ahead = keys.begin();
  for (const VisibleKey& key : keys) {
    for (; ahead != keys.end() && ahead->position / 128 == key.position / 128; ++ahead) {
      so_far = std::max(so_far, ahead->score);
    }
    const double steps = std::min(std::exp(key.score - so_far) / step, 127.0);
    const double worth = step * unit * std::exp(so_far - largest) / total;
    const bool tie = std::abs(steps - std::floor(steps) - 0.5) < 1e-5 * steps;
    for (int64_t feature = 0; feature < size; ++feature) {
      output[feature] += std::nearbyint(steps) * worth * key.value[feature];
      if (tie) slack[feature] += std::abs(worth * key.value[feature]);
    }
  }
}

}  // namespace

SelfAttentionData::SelfAttentionData(const SelfAttentionCase& config, Random& random) {
  const AttentionParam& param = config.param;
  const int64_t heads = param.headNum;
  const int64_t kv_heads = param.kvHeadNum > 0 ? param.kvHeadNum : heads;
  const int64_t batch = std::ssize(config.query_lengths);
  const bool int8 = param.quantType != AttentionParam::TYPE_QUANT_UNQUANT;
  HeadRows query(config, config.query_lengths, heads, config.key_size, false);
  HeadRows key(config, config.key_lengths, kv_heads, config.key_size, true);
  HeadRows own_value(config, config.key_lengths, kv_heads, config.value_size, true);
  const HeadRows& value = param.mlaVHeadSize > 0 ? key : own_value;
  const HeadRows output(config, config.query_lengths, heads, config.value_size, false);
  for (HeadRows* rows : {&query, &key, &own_value}) {
    if (rows != &own_value || param.mlaVHeadSize == 0)
      inputs.push_back(rows->Fill(int8 ? ACL_INT8 : config.type, random));
  }
  ReferenceMask mask(config);
  if (param.maskType != AttentionParam::MASK_TYPE_UNDEFINED) inputs.push_back(mask.Make(random));
  Shape lengths = config.query_lengths;
  if (config.key_lengths != lengths)
    lengths.insert(lengths.end(), config.key_lengths.begin(), config.key_lengths.end());
  inputs.emplace_back(std::ssize(lengths) == batch ? Shape{batch} : Shape{2, batch}, lengths, config.length_type);

  const auto factors = [&](bool present, aclDataType type, int64_t count, double low, double high, double otherwise) {
    if (!present) return std::vector<double>(count, otherwise);
    const DeviceTensor tensor(type, {count});
    inputs.emplace_back(tensor);
    return tensor.Fill([&] { return random.Uniform(low, high); });
  };
  const double sign = param.maskType == AttentionParam::MASK_TYPE_ALIBI_COMPRESS_LEFT_ALIGN ? 1 : -1;
  const auto slopes = factors(mask.HasSlopes(), config.factor_type, heads, sign * 0.1 - 0.1, sign * 0.1 + 0.1, 0);
  const auto score_scales = factors(int8, ACL_FLOAT, heads, 1e-4, 3e-4, 1);
  factors(int8, ACL_INT32, heads, -9, 9, 0);
  const auto output_scales = factors(int8, ACL_FLOAT, heads, 2.0 / 127, 5.0 / 127, 1);
  factors(int8, ACL_INT32, heads, -9, 9, 0);
  const auto steps = factors(param.quantType == AttentionParam::TYPE_QUANT_QKV_OFFLINE, ACL_FLOAT, heads, 0.8 / 127,
                             3.0 / 127, 1.0 / 127);
  const auto log_n = factors(param.scaleType == AttentionParam::SCALE_TYPE_LOGN, config.factor_type,
                             std::max<int64_t>(std::ranges::max(config.query_lengths), 1), 0.5, 1.5, 1);

  output_shape = output.shape;
  expected.resize(CountOf(output_shape));
  tie_slack.resize(expected.size());
  for (int64_t plane = 0; plane < batch * heads; ++plane) {
    const int64_t b = plane / heads;
    const int64_t h = plane % heads;
    const int64_t g = h / (heads / kv_heads);
    for (int64_t i = 0; i < config.query_lengths[b]; ++i) {
      std::vector<VisibleKey> visible;
      const double* q = &query.values[query.At(b, h, i)];
      for (int64_t j = 0; j < config.key_lengths[b]; ++j) {
        const double bias = mask.Bias(b, h, i, j, slopes[h]);
        if (bias == -INFINITY) continue;
        const double dot = Dot(q, &key.values[key.At(b, g, j)], config.key_size);
        visible.push_back(
            {j, dot * param.qkScale * score_scales[h] * log_n[i] + bias, &value.values[value.At(b, g, j)]});
      }
      const int64_t at = output.At(b, h, i);
      if (int8) {
        AttendQuantized(visible, config.value_size, steps[h], output_scales[h], &expected[at], &tie_slack[at]);
      } else {
        AttendRow(visible, config.value_size, &expected[at]);
      }
    }
  }
}

}  // namespace foothill::test
