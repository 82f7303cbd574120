#include "ops/self_attention/heads.h"

#include <cstring>
#include <numeric>
#include <tuple>

#include "core/arithmetic.h"
#include "ops/atb_refusal.h"
#include "ops/attention/sequences.h"

namespace foothill {

SelfAttentionHeads::SelfAttentionHeads(const SelfAttentionParam& param, const SelfAttentionInputs& inputs,
                                       const Policy& policy)
    : param_(param),
      has_(param),
      policy_(policy),
      query_tensor_(Required(inputs.query, "query")),
      key_tensor_(Required(inputs.key, "key")),
      value_tensor_(has_.mla ? key_tensor_ : Required(inputs.value, "value")),
      lengths_(Required(inputs.lengths, "seqlen")) {
  CheckTypes();
  CheckRanks();
  const int64_t kv_heads = param.kvHeadNum > 0 ? param.kvHeadNum : param.headNum;
  query_ = ReadQueryLike(query_tensor_, "query");
  // With kvHeadNum 0, grouped keys are Setup's to refuse.
  const bool grouped = key_tensor_.rank() == 2 && param.kvHeadNum == 0 && query_.features > 0 &&
                       key_tensor_.shape[1] % query_.features == 0 && key_tensor_.shape[1] > 0;
  key_ = Read(key_tensor_, "key", grouped ? key_tensor_.shape[1] / query_.features : kv_heads);
  if (param.kvHeadNum > 0 && key_.heads != kv_heads) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "key has {} heads, expected kvHeadNum = {}", key_.heads, kv_heads);
  }
  if (key_.features != query_.features) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "key has a head size of {}, expected {} like query", key_.features,
             query_.features);
  }
  Dims value_shape = key_tensor_.shape;
  if (!has_.bnsd) value_shape.back() = value_tensor_.shape.back();
  CheckAs(atb::ERROR_INVALID_TENSOR_DIM, [&] { CheckShape(value_tensor_, "value", value_shape, "the dims of key"); });
  value_ = Read(value_tensor_, "value", key_.heads);
  if (has_.mla) value_.view.shape.back() = value_.features = param.mlaVHeadSize;
  CheckHeadSizes();

  for (const auto& [tensor, name] : {std::pair{&query_, "query"}, {&key_, "key"}}) {
    if (tensor->sequences.value_or(lengths_.shape.back()) != lengths_.shape.back()) {
      RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "{} has a batch of {}, expected the {} of seqlen", name,
               *tensor->sequences, lengths_.shape.back());
    }
  }
  Dims output_shape = query_tensor_.shape;
  output_shape.back() = value_.features * (output_shape.size() == 2 ? query_.heads : 1);
  output_ = TensorView::Contiguous(nullptr, output_.type, std::move(output_shape));
}

void SelfAttentionHeads::CheckTypes() {
  const DType type = query_tensor_.type;
  CheckAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, [&] {
    if (has_.int8) {
      CheckType(query_tensor_, "query", DType::kInt8);
    } else if (type == DType::kFloat32) {
      policy_.Extension("query is FLOAT, expected FLOAT16 or BF16");
    } else if (!IsHalf(type)) {
      Refuse("query is {}, expected FLOAT16 or BF16, or INT8 with an int8 quantType", NameOf(type));
    }
    if (has_.bnsd && type == DType::kFloat16 && !has_.approximate) {
      policy_.Extension("query is FLOAT16, expected BF16 for TYPE_BNSD without KERNELTYPE_EXP_M8V2");
    }
    CheckType(key_tensor_, "key", type);
    CheckType(value_tensor_, "value", type);
    if (lengths_.type != DType::kUint32) CheckType(lengths_, "seqlen", DType::kInt32);
  });
  output_.type = has_.int8 ? static_cast<DType>(param_.outDataType) : type;
}

void SelfAttentionHeads::CheckRanks() const {
  for (const auto& [tensor, name] :
       {std::pair{&query_tensor_, "query"}, {&key_tensor_, "key"}, {&value_tensor_, "value"}}) {
    const int64_t rank = tensor->rank();
    const int64_t highest = has_.mla ? 4 : 3;
    const std::string shape = ToString(tensor->shape);
    if (has_.bnsd) {
      if (rank != 4)
        RefuseAs(atb::ERROR_INVALID_TENSOR_DIM_NUM, "{} is {}, expected 4 dims for TYPE_BNSD", name, shape);
    } else if (rank < 2 || rank > highest) {
      RefuseAs(atb::ERROR_INVALID_TENSOR_SIZE, "{} is {}, expected 2 to {} dims", name, shape, highest);
    } else if (!has_.mla && rank != query_tensor_.rank()) {
      RefuseAs(atb::ERROR_INVALID_TENSOR_SIZE, "{} is {}, expected {} dims like query", name, shape,
               query_tensor_.rank());
    } else if (rank != 3) {
      policy_.Unportable("query or key has 2 or 4 dims, but Ascend documents only [nTokens, headNum, headSize]");
    }
  }
  const std::string shape = ToString(lengths_.shape);
  if (lengths_.rank() != 1 && (lengths_.rank() != 2 || lengths_.shape[0] != 2)) {
    RefuseAs(lengths_.rank() == 2 ? atb::ERROR_INVALID_TENSOR_DIM : atb::ERROR_INVALID_TENSOR_DIM_NUM,
             "seqlen is {}, expected [batch] or [2,batch]", shape);
  }
}

void SelfAttentionHeads::CheckHeadSizes() const {
  const int64_t size = key_.features;
  const int64_t value_size = value_.features;
  const auto sizes = fmt::format("key and value have head sizes of {} and {}", size, value_size);
  CheckAs(atb::ERROR_INVALID_TENSOR_DIM, [&] {
    if (has_.mla && value_size > size) Refuse("mlaVHeadSize is {}, expected at most key's {}", value_size, size);
    if (std::min(size, value_size) < 1 || std::max(size, value_size) > kLargestHeadSize) {
      Refuse("{}, expected 1 to {}", sizes, kLargestHeadSize);
    }
    const auto limit = [&](bool applies, int64_t most, bool equal, std::string_view feature) {
      if (!applies || (std::max(size, value_size) <= most && (!equal || size == value_size))) return;
      policy_.Extension(
          fmt::format("{}, expected {}at most {} with {}", sizes, equal ? "equal ones of " : "", most, feature));
    };
    limit(has_.log_n, 256, true, "SCALE_TYPE_LOGN");
    limit(has_.bnsd, 256, true, "TYPE_BNSD");
    limit(has_.int8 && !has_.mla, 256, true, "int8");
    limit(has_.window && (has_.mla || size == value_size), 256, false, "a window");
    limit(has_.slopes, 128, false, "compressed ALiBi");
  });
  if (has_.int8 && size % 32 != 0) policy_.Unportable("Ascend documents int8 only for head sizes in multiples of 32");
}

SelfAttentionHeads::Shaped SelfAttentionHeads::Read(const TensorView& tensor, std::string_view name,
                                                    int64_t heads) const {
  const Dims& shape = tensor.shape;
  if (tensor.rank() == 2) {
    if (shape[1] % heads != 0) {
      RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "{} is {}, expected a width that its {} heads divide", name,
               ToString(shape), heads);
    }
    const int64_t features = shape[1] / heads;
    const Dims strides{tensor.strides[0], features * tensor.strides[1], tensor.strides[1]};
    return {
        {tensor.data, tensor.type, {shape[0], heads, features}, strides}, Layout::kTnd, {}, heads, shape[0], features};
  }
  const Layout layout = tensor.rank() == 3 ? Layout::kTnd : has_.bnsd ? Layout::kBnsd : Layout::kBsnd;
  return {tensor,
          layout,
          layout == Layout::kTnd ? std::nullopt : std::optional(shape[0]),
          shape[HeadAxis(layout)],
          shape[TokenAxis(layout)],
          shape.back()};
}

SelfAttentionHeads::Shaped SelfAttentionHeads::ReadQueryLike(const TensorView& tensor, std::string_view name) const {
  Shaped shaped = Read(tensor, name, param_.headNum);
  if (shaped.heads != param_.headNum) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "{} has {} heads, expected headNum = {}", name, shaped.heads,
             param_.headNum);
  }
  if (!has_.bnsd && shaped.sequences) {  // its first two axes together are the packed tokens
    if (!tensor.contiguous()) Refuse("{} has 4 dims and is strided, expected it dense", name);
    const TensorView packed = TensorView::Contiguous(tensor.data, tensor.type,
                                                     {tensor.shape[0] * shaped.tokens, shaped.heads, shaped.features});
    shaped = Read(packed, name, shaped.heads);
  }
  return shaped;
}

std::pair<Dims, Dims> SelfAttentionHeads::ReadLengths() const {
  const int64_t batch = lengths_.shape.back();
  CheckSequenceCount(batch, "seqlen");
  if (lengths_.data == nullptr && batch > 0) Refuse("seqlen has no hostData, which Setup reads the lengths from");
  const auto read_row = [&](int64_t offset) {
    Dims row(batch);
    for (int64_t index = 0; index < batch; ++index) {
      int32_t bits = 0;
      std::memcpy(&bits, lengths_.data + (offset + index * lengths_.strides.back()) * sizeof bits, sizeof bits);
      row[index] = lengths_.type == DType::kUint32 ? int64_t{static_cast<uint32_t>(bits)} : int64_t{bits};
      if (row[index] < 0) {
        RefuseAs(has_.masked ? atb::ERROR_RT_FAIL : atb::ERROR_INVALID_PARAM,
                 "seqlen has {} for sequence {}, expected at least 0", row[index], index);
      }
    }
    return row;
  };
  return {read_row(0), read_row(lengths_.rank() == 2 ? lengths_.strides[0] : 0)};
}

void SelfAttentionHeads::CheckFit(const Dims& lengths, const Shaped& tensor, std::string_view name) const {
  const int64_t longest = LongestOf(lengths);
  const int64_t needed = tensor.sequences ? longest : std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  if (needed > tensor.tokens) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "{} has {} tokens, but seqlen needs {} (give lengths, not running totals)",
             name, tensor.tokens, needed);
  }
  if (longest > kLongestSequence) Refuse("seqlen has {}, expected less than 2^30", longest);
  if (!tensor.sequences && tensor.tokens != needed && tensor.tokens != RoundUp(needed, 16)) {
    policy_.Unportable("query or key has more tokens than seqlen uses: the spare output is 0 here, and not on Ascend");
  }
}

AttentionRequest SelfAttentionHeads::Request(const TensorView& output) {
  CheckAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, [&] { CheckType(output, "output", output_.type); });
  CheckAs(atb::ERROR_INVALID_TENSOR_DIM,
          [&] { CheckShape(output, "output", output_.shape, "the dims of query with the head size of value"); });
  CheckWritable(output, "output");
  if (param_.kvHeadNum == 0 && key_.heads != query_.heads) {
    RefuseAs(atb::ERROR_RT_FAIL, "key has {} heads, expected headNum = {} because kvHeadNum is 0", key_.heads,
             query_.heads);
  }
  std::tie(query_lengths_, key_lengths_) = ReadLengths();
  CheckFit(query_lengths_, query_, "query");
  CheckFit(key_lengths_, key_, "key");
  for (size_t index = 0; index < query_lengths_.size(); ++index) {
    const Lengths sequence{query_lengths_[index], key_lengths_[index]};
    if (has_.bnsd || (sequence.queries > 0 && sequence.keys > 0)) continue;
    if (has_.high_precision || has_.mla || sequence.keys > 0 || sequence.queries > 1) {
      policy_.Unportable(
          "seqlen has a 0, which Ascend takes only for both lengths, and without KERNELTYPE_HIGH_PRECISION or MLA");
    }
  }
  given_output_ = ReadQueryLike(output, "output");
  return {.query = query_.view,
          .key = key_.view,
          .value = value_.view,
          .output = given_output_.view,
          .layout = query_.layout,
          .key_layout = key_.layout,
          .query_lengths = &query_lengths_,
          .key_lengths = &key_lengths_,
          .scale = param_.qkScale};
}

}  // namespace foothill
