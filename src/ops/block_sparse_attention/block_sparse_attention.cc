#include "ops/block_sparse_attention/block_sparse_attention.h"

#include <algorithm>
#include <memory>

#include "core/arithmetic.h"
#include "core/error.h"
#include "ops/attention_layout.h"

namespace foothill {
namespace {

class BlockSparsePlanner {
 public:
  // The checks run in the order of Ascend's, so that input with two faults gets the same code.
  BlockSparsePlanner(const BlockSparseAttentionArguments& arguments, const Policy& policy)
      : arguments_(arguments),
        policy_(policy),
        query_(Required(arguments.query, "query")),
        key_(Required(arguments.key, "key")),
        value_(Required(arguments.value, "value")) {
    CheckTypes();
    ReadLayout();
    ReadBlockShape();
    CheckPrecision();
    const TensorView& output = Required(arguments.output, "attentionOut");
    ReadHeads();
    ReadSequences();
    ReadBlockMask();
    CheckReserved();
    ReadOutputs(output);
    problem_.scale = static_cast<float>(arguments.scale);
  }

  AttentionProblem TakeProblem() { return std::move(problem_); }

 private:
  void CheckTypes() {
    if (!IsHalf(query_.type)) Refuse("query is {}, expected FLOAT16 or BF16", NameOf(query_.type));
    CheckType(key_, "key", query_.type);
    CheckType(value_, "value", query_.type);
    problem_.input_type = problem_.output_type = query_.type;
  }

  static Layout ParseLayout(std::string_view text, std::string_view name) {
    if (text == "TND") return Layout::kTnd;
    if (text == "BNSD") return Layout::kBnsd;
    if (text == "BSND") return Layout::kBsnd;
    Refuse("{} is {}, expected TND, BNSD or BSND", name, Quoted(text));
  }

  void ReadLayout() {
    layout_name_ = Required(arguments_.query_layout, "qInputLayout");
    const std::string_view key_layout = Required(arguments_.key_layout, "kvInputLayout");
    layout_ = ParseLayout(layout_name_, "qInputLayout");
    if (ParseLayout(key_layout, "kvInputLayout") != layout_) {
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
    if (shape[1] % 128 != 0) Refuse("blockShape is {}: blockShapeY must be a multiple of 128", ToString(shape));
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

  void ReadHeads() {
    for (const auto& [view, name] : {std::pair{&query_, "query"}, {&key_, "key"}, {&value_, "value"}}) {
      if (view->rank() != RankOf(layout_)) {
        Refuse("{} is {}, expected {} dims for layout {}", name, ToString(view->shape), RankOf(layout_), layout_name_);
      }
      if (!view->contiguous())
        policy_.Unportable("query, key or value is strided, which Ascend documents as unsupported");
    }
    problem_.heads = query_.shape[HeadAxis(layout_)];
    problem_.kv_heads = key_.shape[HeadAxis(layout_)];
    problem_.key_size = problem_.value_size = query_.shape.back();
    if (problem_.key_size != 64 && problem_.key_size != 128) {
      Refuse("query is {}: the head size must be 64 or 128", ToString(query_.shape));
    }
    if (arguments_.kv_heads <= 0 || arguments_.kv_heads != problem_.kv_heads) {
      Refuse("numKeyValueHeads is {}, expected a positive number equal to the {} heads of key", arguments_.kv_heads,
             problem_.kv_heads);
    }
    if (problem_.heads % problem_.kv_heads != 0) {
      Refuse("query has {} heads, expected a multiple of numKeyValueHeads = {}", problem_.heads, problem_.kv_heads);
    }
    Dims key_shape = query_.shape;
    key_shape[HeadAxis(layout_)] = problem_.kv_heads;
    key_shape[TokenAxis(layout_)] = key_.shape[TokenAxis(layout_)];
    CheckShape(key_, "key", key_shape, "the batch and head size of query");
    CheckShape(value_, "value", key_shape, "the shape of key");
    if (arguments_.inner_precise == 1 && query_.type != DType::kFloat16) {
      Refuse("innerPrecise is 1, which needs FLOAT16 inputs, but query is {}", NameOf(query_.type));
    }
    problem_.query = HeadsOf(query_, layout_);
    problem_.key = HeadsOf(key_, layout_);
    problem_.value = HeadsOf(value_, layout_);
  }

  void CheckLengths(const Dims& lengths, std::string_view name, int64_t batch, int64_t tokens,
                    std::string_view tensor) const {
    if (std::ssize(lengths) != batch) {
      Refuse("{} has {} entries, expected {}, one per sequence", name, lengths.size(), batch);
    }
    int64_t total = 0;
    for (size_t index = 0; index < lengths.size(); ++index) {
      if (lengths[index] < 0 || lengths[index] > std::min(tokens, kLongestSequence)) {
        Refuse("{}[{}] is {}, expected 0 to {}: {} has {} tokens", name, index, lengths[index],
               std::min(tokens, kLongestSequence), tensor, tokens);
      }
      total += lengths[index];
    }
    if (layout_ == Layout::kTnd && total != tokens) {
      Refuse("{} sums to {}, expected the {} tokens of {} (give lengths, not running totals)", name, total, tokens,
             tensor);
    }
  }

  void ReadSequences() {
    const bool packed = layout_ == Layout::kTnd;
    const int64_t query_tokens = query_.shape[TokenAxis(layout_)];
    const int64_t key_tokens = key_.shape[TokenAxis(layout_)];
    const auto& query_lengths = arguments_.query_lengths;
    const auto& key_lengths = arguments_.key_lengths;
    if (!packed && std::max(query_tokens, key_tokens) > kLongestSequence) {
      Refuse("query has {} tokens and key has {}, expected fewer than 2^30", query_tokens, key_tokens);
    }
    if (query_lengths.has_value() != key_lengths.has_value()) {
      Refuse("only one of actualSeqLengths and actualSeqLengthsKv is given: give both or neither");
    }
    if (!query_lengths || !key_lengths) {
      if (packed) Refuse("actualSeqLengths and actualSeqLengthsKv are null, but layout TND needs them");
      batch_ = query_.shape[0];
      CheckSequenceCount(batch_, "query");
      longest_ = padded_ = {query_tokens, key_tokens};
      problem_.sequences.assign(batch_, Sequence{.queries = query_tokens, .keys = key_tokens});
      return;
    }

    batch_ = packed ? std::ssize(*query_lengths) : query_.shape[0];
    CheckSequenceCount(batch_, "actualSeqLengths");
    CheckLengths(*query_lengths, "actualSeqLengths", batch_, query_tokens, "query");
    CheckLengths(*key_lengths, "actualSeqLengthsKv", batch_, key_tokens, "key");
    problem_.sequences = packed ? PackedSequences(*query_lengths, *key_lengths)
                                : PaddedSequences(*query_lengths, *key_lengths, query_tokens);
    longest_ = LongestOf(problem_.sequences);
    padded_ = packed ? longest_ : Lengths{query_tokens, key_tokens};
  }

  Dims MaskShape(Lengths lengths) const {
    return {batch_, problem_.heads, CeilDiv(lengths.queries, problem_.blocks.queries),
            CeilDiv(lengths.keys, problem_.blocks.keys)};
  }

  void ReadBlockMask() {
    if (!arguments_.block_mask) {
      policy_.Unportable("blockSparseMask is null, which means dense attention here, but Ascend may refuse it");
      return;
    }
    const TensorView& mask = *arguments_.block_mask;
    if (mask.type == DType::kBool || mask.type == DType::kUint8) {
      policy_.Unportable("blockSparseMask is BOOL or UINT8, but Ascend documents only INT8");
    } else {
      CheckType(mask, "blockSparseMask", DType::kInt8);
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

  void CheckReserved() const {
    constexpr int64_t kNoWindow = BlockSparseAttentionArguments::kNoWindow;
    if (arguments_.token_mask) Refuse("attenMask is given, expected null");
    if (arguments_.block_table) Refuse("blockTable is given, expected null");
    if (arguments_.mask_type != 0) Refuse("maskType is {}, expected 0", arguments_.mask_type);
    if (arguments_.page_size != 0) Refuse("blockSize is {}, expected 0", arguments_.page_size);
    if (arguments_.tokens_before != kNoWindow)
      Refuse("preTokens is {}, expected {}", arguments_.tokens_before, kNoWindow);
    if (arguments_.tokens_after != kNoWindow)
      Refuse("nextTokens is {}, expected {}", arguments_.tokens_after, kNoWindow);
  }

  void ReadOutputs(const TensorView& output) {
    CheckType(output, "attentionOut", query_.type);
    CheckShape(output, "attentionOut", query_.shape, "the shape of query");
    CheckWritable(output, "attentionOut");
    problem_.output = HeadsOf(output, layout_);

    if (arguments_.lse_flag == 0) return;
    if (arguments_.lse_flag != 1) Refuse("softmaxLseFlag is {}, expected 0 or 1", arguments_.lse_flag);
    const TensorView& lse = Required(arguments_.lse, "softmaxLse");
    Dims lse_shape = query_.shape;
    lse_shape.back() = 1;
    CheckType(lse, "softmaxLse", DType::kFloat32);
    CheckShape(lse, "softmaxLse", lse_shape, "the shape of query with a last dim of 1");
    CheckWritable(lse, "softmaxLse");
    problem_.lse = HeadsOf(lse, layout_);
  }

  const BlockSparseAttentionArguments& arguments_;
  const Policy& policy_;
  const TensorView& query_;
  const TensorView& key_;
  const TensorView& value_;
  Layout layout_ = Layout::kTnd;
  std::string_view layout_name_;
  int64_t batch_ = 0;
  Lengths padded_;
  Lengths longest_;
  AttentionProblem problem_;
};

}  // namespace

Plan PlanBlockSparseAttention(const BlockSparseAttentionArguments& arguments, const Policy& policy, Backend& backend) {
  enum : uint8_t { kQuery, kKey, kValue, kBlockMask, kTokenMask, kBlockTable, kOutput, kLse };
  const auto problem = std::make_shared<const AttentionProblem>(BlockSparsePlanner(arguments, policy).TakeProblem());

  Plan plan;
  plan.call = policy.call;
  plan.operands = {{"query", arguments.query},
                   {"key", arguments.key},
                   {"value", arguments.value},
                   {"blockSparseMask", arguments.block_mask},
                   {"attenMask", arguments.token_mask},
                   {"blockTable", arguments.block_table},
                   {"attentionOut", arguments.output, true},
                   {"softmaxLse", arguments.lse_flag == 1 ? arguments.lse : std::nullopt, true}};
  if (Required(arguments.query, "query").empty()) return plan;
  plan.kernel = backend.KernelName(problem->input_type);
  plan.workspace_bytes = backend.AttentionWorkspace(*problem);
  plan.work = [problem](const Launch& launch) {
    AttentionProblem bound = *problem;
    bound.query.data = launch.Data(kQuery);
    bound.key.data = launch.Data(kKey);
    bound.value.data = launch.Data(kValue);
    bound.blocks.kept.data = launch.Data(kBlockMask);
    bound.output.data = launch.Data(kOutput);
    bound.lse.data = launch.Data(kLse);
    launch.queue.Attention(bound, launch.workspace);
  };
  return plan;
}

}  // namespace foothill
