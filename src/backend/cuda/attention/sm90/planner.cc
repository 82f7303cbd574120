#include "backend/cuda/attention/sm90/planner.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace foothill::cuda::sm90 {
namespace {

ViewShapes ViewShapesOf(const AttentionProblem& problem) {
  int64_t queries = 0;
  int64_t rows = 0;
  int64_t keys = 0;
  for (const Sequence& sequence : problem.sequences) {
    queries = std::max(queries, sequence.first_query + sequence.queries);
    rows = std::max(rows, sequence.first_query + sequence.queries + sequence.padding);
    keys = std::max(keys, sequence.first_key + sequence.keys);
  }
  if (const DeviceLengths& lengths = problem.device_lengths; lengths.present()) {
    queries = rows = lengths.rows.queries;
    if (lengths.packed_keys) keys = lengths.rows.keys;
  }
  const int64_t sequences = std::ssize(problem.sequences);
  return {{sequences, problem.heads, queries, problem.key_size},
          {sequences, problem.kv_heads, keys, problem.key_size},
          {sequences, problem.kv_heads, keys, problem.value_size},
          {sequences, problem.heads, rows, problem.value_size}};
}

TileRecords RecordsFor(const AttentionProblem& problem, const Tiling& tiling) {
  // Each of the three sets of viewers may end in half a step.
  const bool listed = problem.blocks.present || problem.mask.present();
  const int64_t halves = listed ? MostSteps(problem, kTileRows, kHalfKeys) + 3 : 0;
  return {nullptr, static_cast<int>(RoundUp(TileRecords::kHeaderWords + halves, TileRecords::kLineWords)),
          tiling.tiles / kGroups * tiling.head_groups};
}

// Whether a warpgroup can meet the value of a key that is hidden from one of its queries.
bool MultipliesHiddenValues(const AttentionProblem& problem) {
  const Lengths longest = LongestOf(problem.sequences);
  const BlockMask& blocks = problem.blocks;
  return problem.mask.present() || problem.modifiers.bias.present() || blocks.key_counts.present() ||
         blocks.patterns.present() || (blocks.present && blocks.keys % kHalfKeys != 0) ||
         std::min(problem.band.before, problem.band.after) < std::max(longest.queries, longest.keys) - 1;
}

}  // namespace

bool Takes(const AttentionProblem& problem) {
  constexpr float kLargestCap = 256;  // for TanhOfExp: there are no registers for more
  if (problem.pages.present() || problem.sequences.empty() || problem.modifiers.soft_cap > kLargestCap) return false;
  const ViewShapes shapes = ViewShapesOf(problem);
  return (!problem.blocks.present || problem.blocks.queries % kGroupRows == 0) && shapes.query.tokens > 0 &&
         shapes.key.tokens > 0 && CanMapTokens(problem.query, shapes.query) && CanMapTokens(problem.key, shapes.key) &&
         CanMapTokens(problem.value, shapes.value) && CanMapTokens(problem.output, shapes.output);
}

Planner::Planner(const AttentionProblem& problem, bool full)
    : layout_(problem, PairedTiling(problem, kShapeGeneral)),
      records_(RecordsFor(problem, layout_.tiling())),
      shapes_(ViewShapesOf(problem)),
      full_(full),
      redoes_spoilt_tiles_(MultipliesHiddenValues(problem)) {}

size_t Planner::bytes() const {
  return layout_.bytes() + (int64_t{records_.count} * records_.words + 1) * sizeof(int32_t) +
         int64_t{kGroups} * records_.count;
}

void Planner::Run(const AttentionProblem& bound, AttentionArguments attention, std::byte* aligned_workspace,
                  const GpuStream& stream) const {
  layout_.Prepare(bound, attention, aligned_workspace, stream);
  Schedule schedule{records_, nullptr, nullptr};
  schedule.records.data = reinterpret_cast<int32_t*>(aligned_workspace + layout_.bytes());
  schedule.tiles_taken = schedule.records.Record(records_.count);
  schedule.spoilt_tiles = reinterpret_cast<uint8_t*>(schedule.tiles_taken + 1);
  Check(LaunchSchedule(attention, schedule, stream.handle), "launch the reading of the masks");

  const Arguments arguments{MapTokens(bound.query, shapes_.query, kTileRows),
                            MapTokens(bound.key, shapes_.key, kHalfKeys),
                            MapTokens(bound.value, shapes_.value, kHalfKeys),
                            MapTokens(bound.output, shapes_.output, kStoreRows),
                            attention,
                            schedule};
  const int blocks = std::min(records_.count, GpuAttribute(cudaDevAttrMultiProcessorCount, stream.gpu));
  Check(LaunchAttention(arguments, full_, blocks, stream.handle), "launch attention");

  // The general kernel keeps a hidden key's NaN out of the results, which would slow every step here.
  if (!redoes_spoilt_tiles_) return;
  attention.wanted_tiles = schedule.spoilt_tiles;
  RunTiles(attention, stream);
}

}  // namespace foothill::cuda::sm90
