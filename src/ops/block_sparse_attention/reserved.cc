#include "ops/block_sparse_attention/reserved.h"

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace foothill {
namespace {

// Numbered as CANN's sparseMode is.
enum class SparseMode : uint8_t { kDefault, kExplicit, kCausalTopLeft, kCausalBottomRight, kBand };

Band WindowOf(const BlockSparseAttentionArguments& arguments, bool bottom_right) {
  const int64_t before = arguments.tokens_before;
  const int64_t after = arguments.tokens_after;
  // The sum is taken only where it cannot overflow.
  if ((before < 0 && after < 0) || ((before < 0 || after < 0) && before + after < 0)) {
    Refuse("preTokens is {} and nextTokens is {}, which leaves no key: their sum must be at least 0", before, after);
  }
  return {before, after, bottom_right};
}

}  // namespace

void AllowReserved(const BlockSparseAttentionArguments& arguments, const Policy& policy) {
  constexpr int64_t kNoWindow = BlockSparseAttentionArguments::kNoWindow;
  if (arguments.token_mask) policy.Extension("attenMask is given, expected null");
  if (arguments.block_table) policy.Extension("blockTable is given, expected null");
  const auto expect = [&](std::string_view name, int64_t value, int64_t unused) {
    if (value != unused) policy.Extension(fmt::format("{} is {}, expected {}", name, value, unused));
  };
  expect("maskType", arguments.mask_type, 0);
  expect("blockSize", arguments.page_size, 0);
  expect("preTokens", arguments.tokens_before, kNoWindow);
  expect("nextTokens", arguments.tokens_after, kNoWindow);
  if (arguments.page_size != 0 && !arguments.block_table) {
    Refuse("blockSize is {}, expected 0 with no blockTable", arguments.page_size);
  }
}

void TranslateMaskType(const BlockSparseAttentionArguments& arguments, AttentionRequest& request) {
  if (arguments.mask_type < 0 || arguments.mask_type > 4)
    Refuse("maskType is {}, expected 0 to 4", arguments.mask_type);
  const auto mode = static_cast<SparseMode>(arguments.mask_type);
  const auto& mask = arguments.token_mask;
  if (mode == SparseMode::kDefault || mode == SparseMode::kExplicit) {
    if (mask) {
      request.token_mask = &*mask;
      if (mode == SparseMode::kDefault) request.band = WindowOf(arguments, false);
    } else if (mode == SparseMode::kExplicit) {
      Refuse("attenMask is null, but maskType 1 needs it");
    } else if (std::min(arguments.tokens_before, arguments.tokens_after) < BlockSparseAttentionArguments::kNoWindow) {
      Refuse("preTokens is {} and nextTokens is {}, but maskType 0 has a window only with an attenMask: use maskType 4",
             arguments.tokens_before, arguments.tokens_after);
    }
    return;
  }

  // Callers of CANN's other attention operators pass a fixed triangle. Any other mask would be ignored by mistake.
  if (mask && (mask->shape != Dims{2048, 2048} || !IsFlagType(mask->type))) {
    Refuse("attenMask is {}{}, but maskType {} reads none: pass null or the usual one-byte [2048,2048] triangle",
           NameOf(mask->type), ToString(mask->shape), arguments.mask_type);
  }
  request.band = mode == SparseMode::kBand ? WindowOf(arguments, true)
                                           : Band{.after = 0, .bottom_right = mode == SparseMode::kCausalBottomRight};
}

TensorView PagesOfKeys(const BlockSparseAttentionArguments& arguments, int64_t head_size, const TensorView& pool) {
  const int64_t size = arguments.page_size;
  if (size < 1 || size > kLongestSequence) Refuse("blockSize is {}, expected 1 to 2^30 - 1 with a blockTable", size);
  const std::string_view layout = Required(arguments.key_layout, "kvInputLayout");
  const bool merged = !IsPagedLayout(layout) && pool.rank() == 3;
  const bool tokens_first = merged || layout == "PA_BBND";

  TensorView pages = pool;
  if (merged && pool.shape[2] % head_size == 0) {
    pages.shape = {pool.shape[0], pool.shape[1], pool.shape[2] / head_size, head_size};
    pages.strides = {pool.strides[0], pool.strides[1], pages.shape[2] > 1 ? pool.strides[2] * head_size : 0,
                     pool.strides[2]};
  }
  if (tokens_first && pages.rank() == 4) {
    std::swap(pages.shape[1], pages.shape[2]);
    std::swap(pages.strides[1], pages.strides[2]);
  }
  if (pages.rank() != 4 || pages.shape[2] != size || pages.shape[3] != head_size) {
    std::string_view expected = tokens_first ? "[pages, blockSize, Nk, D]" : "[pages, Nk, blockSize, D]";
    if (merged) expected = "[pages, blockSize, Nk * D]";
    Refuse("key is {}, expected {} with blockSize = {} and D = {}, for a blockTable and kvInputLayout {}",
           ToString(pool.shape), expected, size, head_size, layout);
  }
  return pages;
}

}  // namespace foothill
