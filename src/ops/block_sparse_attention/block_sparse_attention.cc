// Ascend's rules for aclnnBlockSparseAttention and its backward pass, and their translation into the neutral front.
#include "ops/block_sparse_attention/block_sparse_attention.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/error.h"
#include "ops/block_sparse_attention/reserved.h"

namespace foothill {
namespace {

constexpr int64_t kLargestExtendedHead = 256;

class BlockSparseTranslator {
 public:
  // Null arguments are looked for where Ascend does, so that input with two faults gets the same code.
  BlockSparseTranslator(const BlockSparseAttentionArguments& arguments, const Policy& policy, Pass pass)
      : arguments_(arguments),
        policy_(policy),
        forward_(pass == Pass::kForward),
        paged_(arguments.block_table.has_value()),
        query_(Required(arguments.query, "query")),
        key_(Required(arguments.key, "key")),
        value_(Required(arguments.value, "value")) {
    CheckTypes();
    ReadLayout();
    CheckBlockShape();
    CheckPrecision();
    const TensorView& output = Required(arguments.output, "attentionOut");
    AllowReserved(arguments, policy);
    CheckRanks();
    CheckHeadSize();
    if (!paged_ && value_.shape.back() != query_.shape.back()) {
      Refuse("value is {}, expected the head size of query, {}", ToString(value_.shape), query_.shape.back());
    }
    Translate(output);
    CheckHeads();
    CheckBlockMask();
    problem_ = ReadAttention(request(), pass);
    NoteUnusedRoom();
    if (arguments.lse_flag == 1) Required(arguments.lse, "softmaxLse");
  }

  const AttentionRequest& request() const { return *request_; }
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
  }

  void ReadLayout() {
    const std::string_view query_layout = Required(arguments_.query_layout, "qInputLayout");
    const std::string_view key_layout = Required(arguments_.key_layout, "kvInputLayout");
    layout_ = ParseLayout(query_layout, "qInputLayout");
    if (IsPagedLayout(key_layout)) {
      if (!paged_) Refuse("kvInputLayout is {}, which needs a blockTable", Quoted(key_layout));
    } else if (ParseLayout(key_layout, "kvInputLayout") != layout_) {
      Refuse("kvInputLayout is {}, expected {} like qInputLayout", key_layout, query_layout);
    }
    if (layout_ == Layout::kBsnd) policy_.Unportable("the BSND layout needs a recent CANN release");
  }

  void CheckBlockShape() {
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
  }

  // Every level computes in float32.
  void CheckPrecision() const {
    const int64_t level = arguments_.inner_precise;
    if (level != 0 && level != 1 && level != 4) Refuse("innerPrecise is {}, expected 0, 1 or 4", level);
    if (level == 4) policy_.Unportable("innerPrecise 4 runs only on Ascend 950");
  }

  void CheckRanks() const {
    for (const auto& [view, name] : {std::pair{&query_, "query"}, {&key_, "key"}, {&value_, "value"}}) {
      if (view == &query_ || !paged_) CheckLayoutRank(*view, name, layout_);
      if (!view->contiguous()) {
        policy_.Unportable("query, key or value is strided, which Ascend documents as unsupported");
      }
    }
  }

  void CheckHeadSize() const {
    const int64_t size = query_.shape.back();
    if (size == 128 || (size == 64 && forward_)) return;
    if (size < 1 || size > kLargestExtendedHead) {
      Refuse("query is {}: the head size must be {}, or with extensions from 1 to {}", ToString(query_.shape),
             forward_ ? "64 or 128" : "128", kLargestExtendedHead);
    }
    policy_.Extension(
        fmt::format("query is {}: the head size must be {}", ToString(query_.shape), forward_ ? "64 or 128" : "128"));
  }

  void Translate(const TensorView& output) {
    const auto given = [](const auto& argument) { return argument ? &*argument : nullptr; };
    if (paged_) {
      CheckShape(value_, "value", key_.shape, "the shape of key");
      key_pages_ = PagesOfKeys(arguments_, query_.shape.back(), key_);
      value_pages_ = PagesOfKeys(arguments_, query_.shape.back(), value_);
    }
    if (arguments_.lse_flag != 0 && arguments_.lse_flag != 1) {
      Refuse("softmaxLseFlag is {}, expected 0 or 1", arguments_.lse_flag);
    }
    AttentionRequest& request = request_.emplace(AttentionRequest{
        .query = query_,
        .key = paged_ ? key_pages_ : key_,
        .value = paged_ ? value_pages_ : value_,
        .output = output,
        .layout = layout_,
        .key_layout = paged_ ? Layout::kBnsd : layout_,
        .lse = arguments_.lse_flag == 1 ? given(arguments_.lse) : nullptr,
        .query_lengths = given(arguments_.query_lengths),
        .key_lengths = given(arguments_.key_lengths),
        .page_table = given(arguments_.block_table),
        .block_mask = given(arguments_.block_mask),
        .scale = static_cast<float>(arguments_.scale),
    });
    if (const auto& shape = arguments_.block_shape; shape && arguments_.block_mask) {
      request.block_shape = {(*shape)[0], (*shape)[1]};
    }
    TranslateMaskType(arguments_, request);
  }

  void CheckHeads() const {
    const int64_t kv_heads = request().key.shape[HeadAxis(request().key_layout)];
    if (arguments_.kv_heads <= 0 || arguments_.kv_heads != kv_heads) {
      Refuse("numKeyValueHeads is {}, expected a positive number equal to the {} heads of key", arguments_.kv_heads,
             kv_heads);
    }
    if (arguments_.inner_precise == 1 && query_.type != DType::kFloat16) {
      Refuse("innerPrecise is 1, which needs FLOAT16 inputs, but query is {}", NameOf(query_.type));
    }
  }

  void CheckBlockMask() const {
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
    if (!mask.contiguous()) policy_.Unportable("blockSparseMask is strided, which Ascend documents as unsupported");
  }

  void NoteUnusedRoom() const {
    if (layout_ == Layout::kTnd) {
      const Sequence& last = problem_.sequences.back();
      if (last.padding > 0 || (!paged_ && last.first_key + last.keys < key_.shape[0])) {
        policy_.Unportable(
            "query or key has spare rows after the last sequence: their results are 0 here, and may not be on Ascend");
      }
    } else if (const auto& mask = arguments_.block_mask) {
      const Lengths rows = MaskedRows(request(), problem_);
      if (mask->shape[2] != CeilDiv(rows.queries, problem_.blocks.queries) ||
          mask->shape[3] != CeilDiv(rows.keys, problem_.blocks.keys)) {
        policy_.Unportable("blockSparseMask is sized by the longest lengths, which needs a recent CANN release");
      }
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
  TensorView key_pages_;
  TensorView value_pages_;
  std::optional<AttentionRequest> request_;
  AttentionProblem problem_;
};

}  // namespace

void PlanBlockSparseAttention(const BlockSparseAttentionArguments& arguments, PlanBuilder& builder) {
  BlockSparseTranslator translator(arguments, builder.policy(), Pass::kForward);
  AddAttention(translator.request(), translator.TakeProblem(), builder);
}

void PlanBlockSparseAttentionGrad(const BlockSparseAttentionGradArguments& arguments, PlanBuilder& builder) {
  const BlockSparseAttentionArguments& forward = arguments.forward;
  const TensorView& output_grad = Required(arguments.output_grad, "dout");
  Required(forward.query, "query");
  Required(forward.key, "key");
  Required(forward.value, "value");
  const TensorView& output = Required(forward.output, "attentionOut");
  const TensorView& lse = Required(forward.lse, "softmaxLse");
  const AttentionGradViews grads{output_grad, Required(arguments.query_grad, "dq"), Required(arguments.key_grad, "dk"),
                                 Required(arguments.value_grad, "dv"),
                                 arguments.lse_grad ? &*arguments.lse_grad : nullptr};
  BlockSparseTranslator translator(forward, builder.policy(), Pass::kBackward);
  AttentionGradProblem problem = ReadAttentionGrad(translator.request(), translator.TakeProblem(), grads);
  if (!output_grad.contiguous() || !output.contiguous() || !lse.contiguous()) {
    builder.policy().Unportable("dout, attentionOut or softmaxLse is strided, which Ascend may refuse");
  }
  AddAttention(translator.request(), std::move(problem), builder);
}

}  // namespace foothill
