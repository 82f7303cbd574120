// How tensors of heads are laid out, for every attention operator.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/problems/attention.h"
#include "core/tensor_view.h"

namespace foothill {

// B sequences, N heads, S padded or T packed tokens, D features.
enum class Layout : uint8_t { kTnd, kBnsd, kBsnd };

constexpr int64_t RankOf(Layout layout) { return layout == Layout::kTnd ? 3 : 4; }
constexpr size_t HeadAxis(Layout layout) { return layout == Layout::kBsnd ? 2 : 1; }
constexpr size_t TokenAxis(Layout layout) { return layout == Layout::kTnd ? 0 : 3 - HeadAxis(layout); }

// The view has the layout's rank.
HeadsView HeadsOf(const TensorView& view, Layout layout);

std::string_view NameOf(Layout layout);
void CheckLayoutRank(const TensorView& view, std::string_view name, Layout layout);
// `name` is the argument that holds the text.
FOOTHILL_PRIVATE Layout ParseLayout(std::string_view text, std::string_view name);

}  // namespace foothill
