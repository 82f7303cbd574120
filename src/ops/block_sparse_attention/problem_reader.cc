#include "ops/block_sparse_attention/problem_reader.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"
#include "ops/attention_layout.h"
#include "ops/block_sparse_attention/reserved.h"
#include "ops/block_sparse_attention/sequences.h"

namespace foothill {
namespace {

constexpr int64_t kLargestBlockSparseHead = 256;

class BlockSparseReader {
 public:
  // The checks run in the order of Ascend's, so that input with two faults gets the same code.
  BlockSparseReader(const BlockSparseAttentionArguments& arguments, const Policy& policy, Pass pass)
      : arguments_(arguments),
        policy_(policy),
        forward_(pass == Pass::kForward),
        paged_(arguments.block_table.has_value()),
        query_(Required(arguments.query, "query")),
        key_(Required(arguments.key, "key")),
        value_(Required(arguments.value, "value")) {
    CheckTypes();
    ReadLayout();
    ReadBlockShape();
    CheckPrecision();
    const TensorView& output = Required(arguments.output, "attentionOut");
    AllowReserved(arguments, policy);
    CheckRanks();
    ReadHeadSize();
    ReadHeads();
    ReadLengths();
    ReadBlockMask();
    ReadTokenMasks(arguments, problem_);
    ReadOutputs(output);
    if (layout_ == Layout::kTnd) ReadSpareRows();
    problem_.scale = static_cast<float>(arguments.scale);
  }

  AttentionProblem TakeProblem() { return std::move(problem_); }

 private:
  void CheckTypes() {
    if (!IsHalf(query_.type)) {
      const std::string rule = fmt::format("query is {}, expected FLOAT16 or BF16", NameOf(query_.type));
      if (query_.type != DType::kFloat32) Refuse("{}, or with extensions FLOAT", rule);
      policy_.Extension(rule);
    }
    CheckType(key_, "key", query_.type);
    CheckType(value_, "value", query_.type);
    problem_.input_type = problem_.output_type = query_.type;
  }

  void ReadLayout() {
    layout_name_ = Required(arguments_.query_layout, "qInputLayout");
    const std::string_view key_layout = Required(arguments_.key_layout, "kvInputLayout");
    layout_ = ParseLayout(layout_name_, "qInputLayout");
    if (IsPagedLayout(key_layout)) {
      if (!paged_) Refuse("kvInputLayout is {}, which needs a blockTable", Quoted(key_layout));
    } else if (ParseLayout(key_layout, "kvInputLayout") != layout_) {
      Refuse("kvInputLayout is {}, expected {} like qInputLayout", key_layout, layout_name_);
    }
    if (layout_ == Layout::kBsnd) policy_.Unportable("the BSND layout needs a recent CANN release");
  }

  void ReadBlockShape() {
    // Without a mask the shape is ignored, whatever it holds.
    if (!arguments_.block_shape || !arguments_.block_mask) return;
    const Dims& shape = *arguments_.block_shape;
    if (shape.size() < 2 || std::ranges::min(shape) <= 0) {
      Refuse("blockShape is {}, expected two positive entries", ToString(shape));
    }
    if (shape.size() > 2) policy_.Unportable("blockShape has more than two entries, which Ascend may refuse");
    if (shape[1] % 128 != 0) {
      const std::string rule = fmt::format("blockShape is {}: blockShapeY must be a multiple of 128", ToString(shape));
      if (shape[1] % 16 != 0) Refuse("{}, or with extensions of 16", rule);
      policy_.Extension(rule);
    }
    // A block longer than any sequence acts like any other such block.
    problem_.blocks.queries = std::min(shape[0], kLongestSequence + 1);
    problem_.blocks.keys = std::min(shape[1], kLongestSequence + 1);
  }

  // Every level computes in float32.
  void CheckPrecision() const {
    const int64_t level = arguments_.inner_precise;
    if (level != 0 && level != 1 && level != 4) Refuse("innerPrecise is {}, expected 0, 1 or 4", level);
    if (level == 4) policy_.Unportable("innerPrecise 4 runs only on Ascend 950");
  }

  void CheckRanks() const {
    for (const auto& [view, name] : {std::pair{&query_, "query"}, {&key_, "key"}, {&value_, "value"}}) {
      if (view->rank() != RankOf(layout_) && (view == &query_ || !paged_)) {
        Refuse("{} is {}, expected {} dims for layout {}", name, ToString(view->shape), RankOf(layout_), layout_name_);
      }
      if (!view->contiguous()) {
        policy_.Unportable("query, key or value is strided, which Ascend documents as unsupported");
      }
    }
  }

  void ReadHeadSize() {
    const int64_t size = problem_.key_size = problem_.value_size = query_.shape.back();
    if (size == 128 || (size == 64 && forward_)) return;
    if (size < 1 || size > kLargestBlockSparseHead) {
      Refuse("query is {}: the head size must be {}, or with extensions from 1 to {}", ToString(query_.shape),
             forward_ ? "64 or 128" : "128", kLargestBlockSparseHead);
    }
    policy_.Extension(
        fmt::format("query is {}: the head size must be {}", ToString(query_.shape), forward_ ? "64 or 128" : "128"));
  }

  void ReadHeads() {
    // A pool of pages is read as a batch of them.
    const Layout key_layout = paged_ ? Layout::kBnsd : layout_;
    const TensorView key = paged_ ? PagesOfKeys(arguments_, problem_.key_size, key_) : key_;
    problem_.heads = query_.shape[HeadAxis(layout_)];
    problem_.kv_heads = key.shape[HeadAxis(key_layout)];
    if (arguments_.kv_heads <= 0 || arguments_.kv_heads != problem_.kv_heads) {
      Refuse("numKeyValueHeads is {}, expected a positive number equal to the {} heads of key", arguments_.kv_heads,
             problem_.kv_heads);
    }
    if (problem_.heads % problem_.kv_heads != 0) {
      Refuse("query has {} heads, expected a multiple of numKeyValueHeads = {}", problem_.heads, problem_.kv_heads);
    }
    if (!paged_) {
      Dims key_shape = query_.shape;
      key_shape[HeadAxis(layout_)] = problem_.kv_heads;
      key_shape[TokenAxis(layout_)] = key_.shape[TokenAxis(layout_)];
      CheckShape(key_, "key", key_shape, "the batch and head size of query");
    }
    CheckShape(value_, "value", key_.shape, "the shape of key");
    if (arguments_.inner_precise == 1 && query_.type != DType::kFloat16) {
      Refuse("innerPrecise is 1, which needs FLOAT16 inputs, but query is {}", NameOf(query_.type));
    }
    problem_.query = HeadsOf(query_, layout_);
    problem_.key = HeadsOf(key, key_layout);
    problem_.value = HeadsOf(paged_ ? PagesOfKeys(arguments_, problem_.key_size, value_) : value_, key_layout);
  }

  void ReadLengths() {
    const int64_t query_tokens = query_.shape[TokenAxis(layout_)];
    if (paged_) {
      ReadPagedSequences(arguments_, layout_, problem_);
    } else {
      problem_.sequences = ReadSequences(arguments_, layout_);
    }
    padded_ = longest_ = LongestOf(problem_.sequences);
    if (layout_ == Layout::kTnd) return;
    padded_ = {query_tokens, paged_ ? longest_.keys : key_.shape[TokenAxis(layout_)]};
    if (!arguments_.key_lengths) longest_ = padded_;
  }

  Dims MaskShape(Lengths lengths) const {
    return {std::ssize(problem_.sequences), problem_.heads, CeilDiv(lengths.queries, problem_.blocks.queries),
            CeilDiv(lengths.keys, problem_.blocks.keys)};
  }

  void ReadBlockMask() {
    if (!arguments_.block_mask) {
      policy_.Unportable("blockSparseMask is null, which means dense attention here, but Ascend may refuse it");
      return;
    }
    const TensorView& mask = *arguments_.block_mask;
    const DType documented = forward_ ? DType::kInt8 : DType::kBool;
    if (mask.type != documented && IsFlagType(mask.type)) {
      policy_.Unportable(forward_ ? "blockSparseMask is BOOL or UINT8, but Ascend documents only INT8"
                                  : "blockSparseMask is INT8 or UINT8, but Ascend documents only BOOL");
    } else {
      CheckType(mask, "blockSparseMask", documented);
    }
    if (mask.shape != MaskShape(padded_) && mask.shape == MaskShape(longest_)) {
      policy_.Unportable("blockSparseMask is sized by the longest lengths, which needs a recent CANN release");
    } else {
      CheckShape(mask, "blockSparseMask", MaskShape(padded_),
                 fmt::format("[B, N, ceil({}/{}), ceil({}/{})]", padded_.queries, problem_.blocks.queries, padded_.keys,
                             problem_.blocks.keys));
    }
    if (!mask.contiguous()) policy_.Unportable("blockSparseMask is strided, which Ascend documents as unsupported");
    problem_.blocks.present = true;
    problem_.blocks.kept = HeadsOf(mask, Layout::kBnsd);
  }

  void ReadOutputs(const TensorView& output) {
    CheckType(output, "attentionOut", query_.type);
    CheckShape(output, "attentionOut", query_.shape, "the shape of query");
    if (forward_) CheckWritable(output, "attentionOut");
    problem_.output = HeadsOf(output, layout_);

    if (arguments_.lse_flag == 0) return;
    if (arguments_.lse_flag != 1) Refuse("softmaxLseFlag is {}, expected 0 or 1", arguments_.lse_flag);
    const TensorView& lse = Required(arguments_.lse, "softmaxLse");
    Dims lse_shape = query_.shape;
    lse_shape.back() = 1;
    CheckType(lse, "softmaxLse", DType::kFloat32);
    CheckShape(lse, "softmaxLse", lse_shape, "the shape of query with a last dim of 1");
    if (forward_) CheckWritable(lse, "softmaxLse");
    problem_.lse = HeadsOf(lse, layout_);
  }

  void ReadSpareRows() {
    PadLastSequence(problem_, query_.shape[0]);
    const Sequence& last = problem_.sequences.back();
    if (last.padding > 0 || (!paged_ && last.first_key + last.keys < key_.shape[0])) {
      policy_.Unportable(
          "query or key has spare rows after the last sequence: their results are 0 here, and may not be on Ascend");
    }
  }

  const BlockSparseAttentionArguments& arguments_;
  const Policy& policy_;
  const bool forward_;
  const bool paged_;
  const TensorView& query_;
  const TensorView& key_;
  const TensorView& value_;
  Layout layout_ = Layout::kTnd;
  std::string_view layout_name_;
  Lengths padded_;
  Lengths longest_;
  AttentionProblem problem_;
};

}  // namespace

Layout ParseLayout(std::string_view text, std::string_view name) {
  if (text == "TND") return Layout::kTnd;
  if (text == "BNSD") return Layout::kBnsd;
  if (text == "BSND") return Layout::kBsnd;
  Refuse("{} is {}, expected TND, BNSD or BSND", name, Quoted(text));
}

AttentionProblem ReadBlockSparseProblem(const BlockSparseAttentionArguments& arguments, const Policy& policy,
                                        Pass pass) {
  return BlockSparseReader(arguments, policy, pass).TakeProblem();
}

}  // namespace foothill
