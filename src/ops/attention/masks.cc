#include "ops/attention/masks.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"

namespace foothill {
namespace {

// It has blocks for all the rows of the tensors, or only for the longest lengths.
BlockMask BlockMaskOf(const AttentionRequest& request, const AttentionProblem& problem) {
  const TensorView& mask = *request.block_mask;
  const auto [queries, keys] = request.block_shape;
  if (queries <= 0 || keys <= 0) Refuse("blockShape is [{},{}], expected two positive entries", queries, keys);
  if (keys % 16 != 0) Refuse("blockShape is [{},{}]: blockShapeY must be a multiple of 16", queries, keys);
  if (!IsFlagType(mask.type)) CheckType(mask, "blockSparseMask", DType::kInt8);

  const auto shape_for = [&](Lengths lengths) {
    return Dims{std::ssize(problem.sequences), problem.heads, CeilDiv(lengths.queries, request.block_shape.queries),
                CeilDiv(lengths.keys, request.block_shape.keys)};
  };
  const Lengths longest = LongestOf(problem.sequences);
  const Lengths rows = MaskedRows(request, problem);
  if (const Dims expected = shape_for(rows);
      mask.shape != expected && (request.key_lengths == nullptr || mask.shape != shape_for(longest))) {
    CheckShape(mask, "blockSparseMask", expected,
               fmt::format("[B, N, ceil({}/{}), ceil({}/{})]", rows.queries, queries, rows.keys, keys));
  }
  // A block longer than any sequence acts like any other such block.
  return {true, HeadsOf(mask, Layout::kBnsd), std::min(queries, kLongestSequence + 1),
          std::min(keys, kLongestSequence + 1)};
}

TokenMask TokenMaskOf(const TensorView& mask, const AttentionProblem& problem) {
  const bool flags = IsFlagType(mask.type);
  if (!flags) CheckType(mask, "attenMask", problem.output_type);
  Dims shape = mask.shape;
  Dims strides = mask.strides;
  if (mask.rank() == 2) {
    shape.insert(shape.begin(), 2, 1);
    strides.insert(strides.begin(), 2, 0);
  }
  const Lengths longest = LongestOf(problem.sequences);
  const int64_t batch = std::ssize(problem.sequences);
  if (shape.size() != 4 || (shape[0] != 1 && shape[0] != batch) || (shape[1] != 1 && shape[1] != problem.heads) ||
      shape[2] < longest.queries || shape[3] < longest.keys) {
    Refuse("attenMask is {}, expected [>={},>={}] for the longest lengths, alone or after [{} or 1,{} or 1] = [B, N]",
           ToString(mask.shape), longest.queries, longest.keys, batch, problem.heads);
  }
  return {.values = {mask.data, shape[0] == 1 ? 0 : strides[0], shape[1] == 1 ? 0 : strides[1], strides[2], strides[3]},
          .type = mask.type,
          .meaning = flags ? TokenMask::Meaning::kFlag : TokenMask::Meaning::kBias,
          .group_stride = TokenMask::kGroup * strides[3]};
}

}  // namespace

void HideKeys(const TensorView& mask, AttentionRequest& request) {
  if (!IsFlagType(mask.type)) Refuse("attenMask is {}, expected INT8, UINT8 or BOOL", NameOf(mask.type));
  request.token_mask = &mask;
}

Lengths MaskedRows(const AttentionRequest& request, const AttentionProblem& problem) {
  Lengths rows = LongestOf(problem.sequences);
  if (request.layout == Layout::kTnd) return rows;
  rows.queries = request.query.shape[TokenAxis(request.layout)];
  if (!problem.pages.present()) rows.keys = request.key.shape[TokenAxis(request.key_layout)];
  return rows;
}

void ReadMasks(const AttentionRequest& request, AttentionProblem& problem) {
  if (request.block_mask != nullptr) problem.blocks = BlockMaskOf(request, problem);
  const auto bounded = [](int64_t count) { return std::clamp(count, -Band::kUnbounded, Band::kUnbounded); };
  problem.band = {bounded(request.band.before), bounded(request.band.after), request.band.bottom_right};
  if (const auto* view = std::get_if<const TensorView*>(&request.token_mask))
    problem.mask = TokenMaskOf(**view, problem);
  if (const auto* checked = std::get_if<TokenMask>(&request.token_mask)) problem.mask = *checked;
}

}  // namespace foothill
