#include "ops/attention/masks.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/vocabulary.h"

namespace foothill {
namespace {

// Of an axis counted from the last, which is 0. One that the view leaves out has a size of 1.
int64_t SizeFromEnd(const TensorView& view, int64_t axis) {
  return axis < view.rank() ? view.shape[view.rank() - 1 - axis] : 1;
}

HeadsView BroadcastHeads(const TensorView& view) {
  const auto stride = [&](int64_t axis) {
    return SizeFromEnd(view, axis) == 1 ? 0 : view.strides[view.rank() - 1 - axis];
  };
  return {view.data, stride(3), stride(2), stride(1), stride(0)};
}

bool BroadcastsTo(const TensorView& view, const Dims& shape) {
  return view.rank() <= std::ssize(shape) &&
         std::equal(view.shape.rbegin(), view.shape.rend(), shape.rbegin(),
                    [](int64_t size, int64_t whole) { return size == 1 || size == whole; });
}

void CheckFlags(const TensorView& mask, std::string_view name) {
  constexpr std::array kFlagTypes = {DType::kInt8, DType::kUint8, DType::kBool};
  CheckTypeAmong(mask, name, kFlagTypes);
}

// It has blocks for all the rows of the tensors, or only for the longest lengths.
BlockMask BlockMaskOf(const AttentionRequest& request, const AttentionProblem& problem) {
  const Lengths block = request.block_shape;
  if (block.queries <= 0 || block.keys <= 0 || block.keys % 16 != 0) {
    Refuse("{} is [{},{}], expected two positive entries, with the keys a multiple of 16", Named("blockShape"),
           block.queries, block.keys);
  }
  const auto shape_for = [&](Lengths lengths) {
    return Dims{std::ssize(problem.sequences), problem.heads, CeilDiv(lengths.queries, block.queries),
                CeilDiv(lengths.keys, block.keys)};
  };
  const Lengths rows = MaskedRows(request, problem);
  const Dims usual = shape_for(rows);
  const Dims shortest = shape_for(LongestOf(problem.sequences));
  const auto read = [&](const TensorView& view, std::string_view name) {
    const auto fits = [&](const Dims& shape) {
      return request.masks_broadcast ? BroadcastsTo(view, shape) : view.shape == shape;
    };
    if (!fits(usual) && !fits(shortest)) {
      CheckShape(view, name, usual,
                 fmt::format("[B, N, ceil({}/{}), ceil({}/{})]{}", rows.queries, block.queries, rows.keys, block.keys,
                             request.masks_broadcast ? ", or 1 on any axis" : ""));
    }
    return request.masks_broadcast ? BroadcastHeads(view) : HeadsOf(view, Layout::kBnsd);
  };

  CheckFlags(*request.block_mask, "blockSparseMask");
  // A block longer than any sequence acts like any other such block.
  BlockMask mask{true, read(*request.block_mask, "blockSparseMask"), std::min(block.queries, kLongestSequence + 1),
                 std::min(block.keys, kLongestSequence + 1)};
  if (const TensorView* counts = request.key_counts) {
    CheckType(*counts, "kv_block_counts", DType::kInt32);
    if (!BroadcastsTo(*counts, {usual[0], usual[3]}) && !BroadcastsTo(*counts, {usual[0], shortest[3]})) {
      CheckShape(*counts, "kv_block_counts", {usual[0], usual[3]}, "[B, key blocks], or 1 on any axis");
    }
    const HeadsView view = BroadcastHeads(*counts);
    mask.key_counts = {view.data, view.token_stride, view.feature_stride};
  }
  if (const TensorView* patterns = request.patterns) {
    CheckType(*request.pattern_ids, "pattern_ids", DType::kInt32);
    CheckFlags(*patterns, "patterns");
    const int64_t count = SizeFromEnd(*patterns, 2);
    CheckShape(*patterns, "patterns", {count, block.queries, block.keys}, "some blocks");
    if (!patterns->contiguous()) Refuse("patterns is strided, expected a dense tensor");
    mask.patterns = {read(*request.pattern_ids, "pattern_ids"), patterns->data, count};
  }
  return mask;
}

TokenMask TokenMaskOf(const TensorView& mask, const AttentionRequest& request, const AttentionProblem& problem) {
  CheckFlags(mask, "attenMask");
  const Lengths longest = LongestOf(problem.sequences);
  if (!request.masks_broadcast && ((mask.rank() != 2 && mask.rank() != 4) ||
                                   !BroadcastsTo(mask, {std::ssize(problem.sequences), problem.heads,
                                                        SizeFromEnd(mask, 1), SizeFromEnd(mask, 0)}) ||
                                   SizeFromEnd(mask, 1) < longest.queries || SizeFromEnd(mask, 0) < longest.keys)) {
    Refuse("attenMask is {}, expected [>={},>={}] for the longest lengths, alone or after [{} or 1,{} or 1] = [B, N]",
           ToString(mask.shape), longest.queries, longest.keys, problem.sequences.size(), problem.heads);
  }
  const HeadsView values = ScoresOf(mask, "attenMask", problem);
  return {values, mask.type, request.flags_show ? TokenMask::Meaning::kShowingFlag : TokenMask::Meaning::kFlag,
          TokenMask::kGroup * values.feature_stride};
}

}  // namespace

Lengths MaskedRows(const AttentionRequest& request, const AttentionProblem& problem) {
  Lengths rows = LongestOf(problem.sequences);
  if (const auto& most = request.most_lengths)
    rows = {std::max(rows.queries, most->queries), std::max(rows.keys, most->keys)};
  if (request.layout == Layout::kTnd) return rows;
  rows.queries = request.query.shape[TokenAxis(request.layout)];
  if (!problem.pages.present()) rows.keys = request.key.shape[TokenAxis(request.key_layout)];
  return rows;
}

Lengths RoomOfMasks(const AttentionRequest& request) {
  Lengths room{kLongestSequence, kLongestSequence};
  const auto limit = [&](const TensorView* mask, Lengths unit) {
    const auto along = [&](int64_t axis, int64_t tokens) {
      const int64_t size = mask != nullptr ? SizeFromEnd(*mask, axis) : 1;
      return size == 1 ? kLongestSequence
                       : std::min(size, kLongestSequence) * std::clamp<int64_t>(tokens, 1, kLongestSequence);
    };
    room = {std::min(room.queries, along(1, unit.queries)), std::min(room.keys, along(0, unit.keys))};
  };
  limit(request.block_mask, request.block_shape);
  limit(request.bias, {1, 1});
  if (const auto* view = std::get_if<const TensorView*>(&request.token_mask)) limit(*view, {1, 1});
  return room;
}

HeadsView ScoresOf(const TensorView& view, std::string_view name, const AttentionProblem& problem) {
  const Lengths longest = LongestOf(problem.sequences);
  const int64_t batch = std::ssize(problem.sequences);
  if (!BroadcastsTo(view, {batch, problem.heads, std::max(SizeFromEnd(view, 1), longest.queries),
                           std::max(SizeFromEnd(view, 0), longest.keys)})) {
    Refuse("{} is {}, expected [{},{},>={},>={}] = [B, N, the longest lengths], or 1 on any axis", Named(name),
           ToString(view.shape), batch, problem.heads, longest.queries, longest.keys);
  }
  return BroadcastHeads(view);
}

void ReadMasks(const AttentionRequest& request, AttentionProblem& problem) {
  if (request.block_mask != nullptr) problem.blocks = BlockMaskOf(request, problem);
  const auto bounded = [](int64_t count) { return std::clamp(count, -Band::kUnbounded, Band::kUnbounded); };
  problem.band = {bounded(request.band.before), bounded(request.band.after), request.band.bottom_right};
  if (const auto* view = std::get_if<const TensorView*>(&request.token_mask)) {
    problem.mask = TokenMaskOf(**view, request, problem);
  }
  if (const auto* checked = std::get_if<TokenMask>(&request.token_mask)) problem.mask = *checked;
}

}  // namespace foothill
