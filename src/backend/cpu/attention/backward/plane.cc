#include "backend/cpu/attention/backward/plane.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"

namespace foothill::cpu {

PlaneSeries::PlaneSeries(const AttentionGradProblem& problem)
    : problem_(problem.forward), sequences_(std::ssize(problem_.sequences)), kv_heads_(problem_.kv_heads) {
  if (!HasBiasGradByKey(problem)) return;
  if (problem.bias_grad.sequence_stride == 0) count_ *= std::exchange(sequences_, 1);
  if (problem.bias_grad.head_stride == 0) count_ *= std::exchange(kv_heads_, 1);
}

PlaneSeries::Place PlaneSeries::At(int64_t series, int64_t index) const {
  const int64_t head_series = problem_.kv_heads / kv_heads_;
  return {series / head_series + index / kv_heads_, series % head_series + index % kv_heads_};
}

// A patch packs its queries anew, so large parts waste less; but a round must have enough for a large machine.
int64_t PlaneSeries::PartTokens() const {
  constexpr int64_t kEnoughPatches = 32;
  int64_t keys = 0;
  for (const Sequence& sequence : problem_.sequences) {
    keys = sequences_ == 1 ? std::max(keys, sequence.keys) : keys + sequence.keys;
  }
  int64_t tokens = 8 * kStepKeys;
  while (tokens > kStepKeys && keys / tokens < CeilDiv(kEnoughPatches, kv_heads_)) tokens /= 2;
  return tokens;
}

GradPlane::GradPlane(const AttentionProblem& problem, int64_t sequence, int64_t kv_head, int64_t part_tokens)
    : sequence_(sequence), kv_head_(kv_head), keys_(problem.sequences[sequence].keys) {
  const int64_t queries = problem.sequences[sequence].queries;
  const int64_t group = problem.heads / problem.kv_heads;
  const int64_t block = problem.blocks.present ? problem.blocks.queries : kLongestSequence;
  // Heads that see the same blocks fill a group together when one head's queries cannot.
  int64_t heads = 1;
  if (group > 1 && queries > 0 && !BlocksDifferByHead(problem.blocks)) {
    heads = std::clamp<int64_t>(kMostGradRows / std::min(block, queries), 1, group);
  }
  for (int64_t query = 0; query < queries && group > 0;) {
    const int64_t end = std::min({query + kMostGradRows / heads, (query / block + 1) * block, queries});
    for (int64_t head = 0; head < group; head += heads) {
      groups_.push_back(
          {{kv_head * group + head, static_cast<int32_t>(std::min(heads, group - head)), static_cast<int32_t>(sequence),
            static_cast<int32_t>(query), static_cast<int32_t>(end - query)},
           rows_});
      rows_ += groups_.back().queries.rows();
    }
    query = end;
  }
  parts_ = std::clamp<int64_t>(std::min(CeilDiv(keys_, part_tokens), CeilDiv(rows_, kMostGradRows)), 1, kMostParts);
}

void GradPlane::Survey(const AttentionProblem& problem, const MaskTiles& tiles) {
  costs_.assign(parts_ * parts_, 0);
  for (int64_t query_part = 0; query_part < parts_; ++query_part) {
    for (int64_t index = FirstGroupOf(query_part); index < FirstGroupOf(query_part + 1); ++index) {
      GradGroup& group = groups_[index];
      const KeyWalk walk(problem, tiles, group.queries);
      int64_t key_part = 0;
      for (KeyStep step = walk.Next(0); !step.empty(); step = walk.Next(step.end)) {
        while (KeysOf(key_part).end <= step.begin) ++key_part;
        group.key_parts |= uint64_t{1} << key_part;
        costs_[query_part * parts_ + key_part] += step.size() * group.queries.rows();
      }
    }
  }
}

std::span<const GradGroup> GradPlane::GroupsOf(int64_t part) const {
  return std::span(groups_).subspan(FirstGroupOf(part), FirstGroupOf(part + 1) - FirstGroupOf(part));
}

KeyRange GradPlane::KeysOf(int64_t part) const {
  const int64_t steps = CeilDiv(keys_, kStepKeys);
  return {part * steps / parts_ * kStepKeys, std::min((part + 1) * steps / parts_ * kStepKeys, keys_)};
}

}  // namespace foothill::cpu
