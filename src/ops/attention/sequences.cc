#include "ops/attention/sequences.h"

#include <algorithm>

#include "core/error.h"
#include "core/vocabulary.h"
#include "ops/attention/masks.h"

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
    Refuse("{} has {} entries, expected {}, one per sequence", Named(name), lengths.size(), batch);
  }
  const int64_t longest = std::min(room.tokens, kLongestSequence);
  int64_t total = 0;
  for (size_t index = 0; index < lengths.size(); ++index) {
    if (lengths[index] < 0 || lengths[index] > longest) {
      Refuse("{}[{}] is {}, expected 0 to {}: {} has {} tokens", Named(name), index, lengths[index], longest,
             Named(room.tensor), room.tokens);
    }
    total += lengths[index];
  }
  if (room.packed && total > room.tokens) {
    Refuse("{} sums to {}, expected at most the {} tokens of {} (give lengths, not running totals)", Named(name), total,
           room.tokens, Named(room.tensor));
  }
}

void ReadPages(const AttentionRequest& request, int64_t batch, AttentionProblem& problem) {
  const TensorView& table = *request.page_table;
  CheckType(table, "blockTable", DType::kInt32);
  if (table.rank() != 2)
    Refuse("{} is {}, expected [B, pages per sequence]", Named("blockTable"), ToString(table.shape));
  if (table.shape[0] != batch)
    Refuse("{} is {}, expected {} rows, one per sequence", Named("blockTable"), ToString(table.shape), batch);
  const int64_t size = request.key.shape[TokenAxis(request.key_layout)];
  if (size < 1 || size > kLongestSequence)
    Refuse("{} is {}, expected 1 to 2^30 - 1 with a {}", Named("blockSize"), size, Named("blockTable"));
  problem.pages = {size, request.key.shape[0], table.data, table.strides[0], table.strides[1]};
}

void CheckLengthsAreGiven(const AttentionRequest& request) {
  const bool paged = request.page_table != nullptr;
  const bool queries = request.query_lengths != nullptr;
  const bool keys = request.key_lengths != nullptr;
  if (keys == (paged || queries) && (queries || request.layout != Layout::kTnd)) return;
  const std::string_view query_name = Named("actualSeqLengths");
  const std::string_view key_name = Named("actualSeqLengthsKv");
  if (paged && !keys) Refuse("{} is {}, but {} needs it", key_name, Named("null"), Named("blockTable"));
  if (paged) Refuse("{} is {}, but layout TND needs it", query_name, Named("null"));
  if (queries != keys) Refuse("only one of {} and {} is given: give both or neither", query_name, key_name);
  Refuse("{} and {} are {}, but layout TND needs them", query_name, key_name, Named("null"));
}

// Each sequence gets the most tokens that the tensors, the masks and the caller allow.
void ReadLengthTensors(const AttentionRequest& request, int64_t batch, const TokenRoom& queries, const TokenRoom& keys,
                       AttentionProblem& problem) {
  const LengthTensors& given = *request.length_tensors;
  for (const auto& [view, name] :
       {std::pair{&given.queries, "actualSeqLengths"}, {&given.keys, "actualSeqLengthsKv"}}) {
    CheckType(*view, name, DType::kInt32);
    CheckShape(*view, name, {batch}, "one length per sequence");
    if (!view->contiguous()) Refuse("{} is strided, expected a dense tensor", Named(name));
  }
  if (batch == 0) return;
  const Lengths masked = RoomOfMasks(request);
  const Lengths most = request.most_lengths.value_or(masked);
  problem.sequences.assign(batch,
                           {.queries = std::clamp<int64_t>(most.queries, 0, std::min(queries.tokens, masked.queries)),
                            .keys = std::clamp<int64_t>(most.keys, 0, std::min(keys.tokens, masked.keys))});
  problem.device_lengths = {
      given.queries.data, given.keys.data, queries.packed, keys.packed, {queries.tokens, keys.tokens}};
}

}  // namespace

void ReadSequences(const AttentionRequest& request, AttentionProblem& problem) {
  const Dims* const query_lengths = request.query_lengths;
  const Dims* const key_lengths = request.key_lengths;
  const bool paged = request.page_table != nullptr;
  const TokenRoom queries{"query", request.query.shape[TokenAxis(request.layout)], request.layout == Layout::kTnd};
  TokenRoom keys{"key", request.key.shape[TokenAxis(request.key_layout)], request.key_layout == Layout::kTnd};
  if (!queries.packed && std::max(queries.tokens, keys.tokens) > kLongestSequence) {
    Refuse("{} has {} tokens and {} has {}, expected fewer than 2^30", Named("query"), queries.tokens, Named("key"),
           keys.tokens);
  }
  const LengthTensors* const tensors = request.length_tensors;
  if (tensors == nullptr) CheckLengthsAreGiven(request);

  int64_t batch = request.query.shape[0];
  if (queries.packed) batch = tensors != nullptr ? tensors->queries.elements() : std::ssize(*query_lengths);
  CheckSequenceCount(batch, query_lengths != nullptr ? "actualSeqLengths" : "query");
  if (query_lengths != nullptr) CheckLengthsFit(*query_lengths, "actualSeqLengths", batch, queries);
  if (paged) {
    ReadPages(request, batch, problem);
    keys = {"a row of blockTable, at blockSize for each page,",
            std::min(request.page_table->shape[1], kLongestSequence) * problem.pages.size, false};
  } else if (!keys.packed && request.key.shape[0] != batch) {
    Refuse("{} is {}, expected {} sequences", Named("key"), ToString(request.key.shape), batch);
  }
  if (tensors != nullptr) return ReadLengthTensors(request, batch, queries, keys, problem);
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
    problem.modifiers = {};
  }
  Sequence& last = problem.sequences.back();
  last.padding = query_rows - last.first_query - last.queries;
}

void CheckSequenceCount(int64_t count, std::string_view name) {
  if (count > kMostSequences) Refuse("{} has {} sequences, expected at most {}", Named(name), count, kMostSequences);
}

}  // namespace foothill
