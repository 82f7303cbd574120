#include "ops/block_sparse_attention/sequences.h"

#include <algorithm>

#include "core/error.h"

namespace foothill {
namespace {

// The tokens that one side of the attention has room for.
struct TokenRoom {
  std::string_view tensor;
  int64_t tokens;
  bool packed;  // all sequences share them
};

void CheckLengthsFit(const Dims& lengths, std::string_view name, int64_t batch, const TokenRoom& room) {
  if (std::ssize(lengths) != batch) {
    Refuse("{} has {} entries, expected {}, one per sequence", name, lengths.size(), batch);
  }
  const int64_t longest = std::min(room.tokens, kLongestSequence);
  int64_t total = 0;
  for (size_t index = 0; index < lengths.size(); ++index) {
    if (lengths[index] < 0 || lengths[index] > longest) {
      Refuse("{}[{}] is {}, expected 0 to {}: {} has {} tokens", name, index, lengths[index], longest, room.tensor,
             room.tokens);
    }
    total += lengths[index];
  }
  if (room.packed && total > room.tokens) {
    Refuse("{} sums to {}, expected at most the {} tokens of {} (give lengths, not running totals)", name, total,
           room.tokens, room.tensor);
  }
}

std::vector<Sequence> SequencesOfLengths(const TensorView& query, Layout layout, const Dims& query_lengths,
                                         const Dims& key_lengths, const TokenRoom& keys) {
  const bool packed = layout == Layout::kTnd;
  const int64_t query_tokens = query.shape[TokenAxis(layout)];
  const int64_t batch = packed ? std::ssize(query_lengths) : query.shape[0];
  CheckSequenceCount(batch, "actualSeqLengths");
  CheckLengthsFit(query_lengths, "actualSeqLengths", batch, {"query", query_tokens, packed});
  CheckLengthsFit(key_lengths, "actualSeqLengthsKv", batch, keys);
  return packed ? PackedSequences(query_lengths, key_lengths)
                : PaddedSequences(query_lengths, key_lengths, query_tokens);
}

}  // namespace

std::vector<Sequence> ReadSequences(const BlockSparseAttentionArguments& arguments, Layout layout) {
  const bool packed = layout == Layout::kTnd;
  const TensorView& query = Required(arguments.query, "query");
  const int64_t query_tokens = query.shape[TokenAxis(layout)];
  const int64_t key_tokens = Required(arguments.key, "key").shape[TokenAxis(layout)];
  if (!packed && std::max(query_tokens, key_tokens) > kLongestSequence) {
    Refuse("query has {} tokens and key has {}, expected fewer than 2^30", query_tokens, key_tokens);
  }
  if (arguments.query_lengths && arguments.key_lengths) {
    return SequencesOfLengths(query, layout, *arguments.query_lengths, *arguments.key_lengths,
                              {"key", key_tokens, packed});
  }
  if (arguments.query_lengths || arguments.key_lengths) {
    Refuse("only one of actualSeqLengths and actualSeqLengthsKv is given: give both or neither");
  }
  if (packed) Refuse("actualSeqLengths and actualSeqLengthsKv are null, but layout TND needs them");
  CheckSequenceCount(query.shape[0], "query");
  std::vector<Sequence> sequences(query.shape[0], {.queries = query_tokens, .keys = key_tokens});
  return sequences;
}

void ReadPagedSequences(const BlockSparseAttentionArguments& arguments, Layout layout, AttentionProblem& problem) {
  const TensorView& query = Required(arguments.query, "query");
  const TensorView& table = Required(arguments.block_table, "blockTable");
  CheckType(table, "blockTable", DType::kInt32);
  if (table.rank() != 2) Refuse("blockTable is {}, expected [B, pages per sequence]", ToString(table.shape));
  if (!arguments.key_lengths) Refuse("actualSeqLengthsKv is null, but blockTable needs it");

  Dims query_lengths;
  if (arguments.query_lengths) {
    query_lengths = *arguments.query_lengths;
  } else {
    if (layout == Layout::kTnd) Refuse("actualSeqLengths is null, but layout TND needs it");
    CheckSequenceCount(query.shape[0], "query");
    query_lengths.assign(query.shape[0], query.shape[TokenAxis(layout)]);
  }
  const int64_t room = std::min(table.shape[1], kLongestSequence) * arguments.page_size;
  problem.sequences = SequencesOfLengths(query, layout, query_lengths, *arguments.key_lengths,
                                         {"a row of blockTable, at blockSize for each page,", room, false});
  if (table.shape[0] != std::ssize(problem.sequences)) {
    Refuse("blockTable is {}, expected {} rows, one per sequence", ToString(table.shape), problem.sequences.size());
  }
  for (Sequence& sequence : problem.sequences) sequence.first_key = 0;
  problem.pages = {arguments.page_size, Required(arguments.key, "key").shape[0], table.data, table.strides[0],
                   table.strides[1]};
}

}  // namespace foothill
