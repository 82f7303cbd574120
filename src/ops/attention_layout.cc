#include "ops/attention_layout.h"

#include "core/error.h"

namespace foothill {

HeadsView HeadsOf(const TensorView& view, Layout layout) {
  return {view.data, layout == Layout::kTnd ? 0 : view.strides[0], view.strides[HeadAxis(layout)],
          view.strides[TokenAxis(layout)], view.strides.back()};
}

void CheckSequenceCount(int64_t count, std::string_view name) {
  if (count > kMostSequences) Refuse("{} has {} sequences, expected at most {}", name, count, kMostSequences);
}

std::vector<Sequence> PackedSequences(const Dims& query_lengths, const Dims& key_lengths) {
  std::vector<Sequence> sequences;
  Sequence last;
  for (size_t index = 0; index < query_lengths.size(); ++index) {
    last = {last.first_query + last.queries, last.first_key + last.keys, query_lengths[index], key_lengths[index]};
    sequences.push_back(last);
  }
  return sequences;
}

std::vector<Sequence> PaddedSequences(const Dims& query_lengths, const Dims& key_lengths, int64_t query_rows) {
  std::vector<Sequence> sequences;
  sequences.reserve(query_lengths.size());
  for (size_t index = 0; index < query_lengths.size(); ++index) {
    sequences.push_back({0, 0, query_lengths[index], key_lengths[index], query_rows - query_lengths[index]});
  }
  return sequences;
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

}  // namespace foothill
