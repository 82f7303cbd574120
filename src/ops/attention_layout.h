// How tensors of heads are laid out, for both attention operators.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/attention_problem.h"
#include "core/tensor_view.h"

namespace foothill {

// B sequences, N heads, S padded or T packed tokens, D features.
enum class Layout : uint8_t { kTnd, kBnsd, kBsnd };

constexpr int64_t RankOf(Layout layout) { return layout == Layout::kTnd ? 3 : 4; }
constexpr size_t HeadAxis(Layout layout) { return layout == Layout::kBsnd ? 2 : 1; }
constexpr size_t TokenAxis(Layout layout) { return layout == Layout::kTnd ? 0 : 3 - HeadAxis(layout); }

// The view has the layout's rank.
HeadsView HeadsOf(const TensorView& view, Layout layout);

// Refuses a batch past kMostSequences. `name` is the argument that set its size.
void CheckSequenceCount(int64_t count, std::string_view name);

// Sequences that follow each other along one token axis, or that each have `query_rows` rows of their own.
std::vector<Sequence> PackedSequences(const Dims& query_lengths, const Dims& key_lengths);
std::vector<Sequence> PaddedSequences(const Dims& query_lengths, const Dims& key_lengths, int64_t query_rows);

// Makes the packed rows after the last sequence its padding. With no sequence, it adds an empty one that has no masks.
void PadLastSequence(AttentionProblem& problem, int64_t query_rows);

}  // namespace foothill
