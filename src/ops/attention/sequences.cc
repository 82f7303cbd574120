#include "ops/attention/sequences.h"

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

void ReadPages(const AttentionRequest& request, int64_t batch, AttentionProblem& problem) {
  const TensorView& table = *request.page_table;
  CheckType(table, "blockTable", DType::kInt32);
  if (table.rank() != 2) Refuse("blockTable is {}, expected [B, pages per sequence]", ToString(table.shape));
  if (table.shape[0] != batch)
    Refuse("blockTable is {}, expected {} rows, one per sequence", ToString(table.shape), batch);
  const int64_t size = request.key.shape[TokenAxis(request.key_layout)];
  if (size < 1 || size > kLongestSequence) Refuse("blockSize is {}, expected 1 to 2^30 - 1 with a blockTable", size);
  problem.pages = {size, request.key.shape[0], table.data, table.strides[0], table.strides[1]};
}

}  // namespace

void ReadSequences(const AttentionRequest& request, AttentionProblem& problem) {
  const Dims* const query_lengths = request.query_lengths;
  const Dims* const key_lengths = request.key_lengths;
  const bool paged = request.page_table != nullptr;
  const TokenRoom queries{"query", request.query.shape[TokenAxis(request.layout)], request.layout == Layout::kTnd};
  TokenRoom keys{"key", request.key.shape[TokenAxis(request.key_layout)], request.key_layout == Layout::kTnd};
  if (!queries.packed && std::max(queries.tokens, keys.tokens) > kLongestSequence) {
    Refuse("query has {} tokens and key has {}, expected fewer than 2^30", queries.tokens, keys.tokens);
  }
  if (paged && key_lengths == nullptr) Refuse("actualSeqLengthsKv is null, but blockTable needs it");
  if (!paged && (query_lengths == nullptr) != (key_lengths == nullptr)) {
    Refuse("only one of actualSeqLengths and actualSeqLengthsKv is given: give both or neither");
  }
  if (queries.packed && query_lengths == nullptr) {
    if (paged) Refuse("actualSeqLengths is null, but layout TND needs it");
    Refuse("actualSeqLengths and actualSeqLengthsKv are null, but layout TND needs them");
  }

  const int64_t batch = queries.packed ? std::ssize(*query_lengths) : request.query.shape[0];
  CheckSequenceCount(batch, query_lengths != nullptr ? "actualSeqLengths" : "query");
  if (query_lengths != nullptr) CheckLengthsFit(*query_lengths, "actualSeqLengths", batch, queries);
  if (paged) {
    ReadPages(request, batch, problem);
    keys = {"a row of blockTable, at blockSize for each page,",
            std::min(request.page_table->shape[1], kLongestSequence) * problem.pages.size, false};
  } else if (!keys.packed && request.key.shape[0] != batch) {
    Refuse("key is {}, expected {} sequences", ToString(request.key.shape), batch);
  }
  if (key_lengths != nullptr) CheckLengthsFit(*key_lengths, "actualSeqLengthsKv", batch, keys);

  problem.sequences.reserve(batch);
  Sequence next;
  for (int64_t index = 0; index < batch; ++index) {
    next.queries = query_lengths != nullptr ? (*query_lengths)[index] : queries.tokens;
    next.keys = key_lengths != nullptr ? (*key_lengths)[index] : keys.tokens;
    next.padding = queries.packed ? 0 : queries.tokens - next.queries;
    problem.sequences.push_back(next);
    if (queries.packed) next.first_query += next.queries;
    if (keys.packed) next.first_key += next.keys;
  }
}

void PadLastSequence(AttentionProblem& problem, int64_t query_rows) {
  if (problem.sequences.empty()) {
    problem.sequences.emplace_back();
    problem.blocks = {};
    problem.mask = {};
  }
  Sequence& last = problem.sequences.back();
  last.padding = query_rows - last.first_query - last.queries;
}

void CheckSequenceCount(int64_t count, std::string_view name) {
  if (count > kMostSequences) Refuse("{} has {} sequences, expected at most {}", name, count, kMostSequences);
}

}  // namespace foothill
