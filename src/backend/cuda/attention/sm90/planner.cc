#include "backend/cuda/attention/sm90/planner.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace foothill::cuda::sm90 {
namespace {

struct ViewShapes {
  ViewShape query;
  ViewShape key;
  ViewShape value;
  ViewShape output;
};

ViewShapes ViewShapesOf(const AttentionProblem& problem) {
  int64_t queries = 0;
  int64_t rows = 0;
  int64_t keys = 0;
  for (const Sequence& sequence : problem.sequences) {
    queries = std::max(queries, sequence.first_query + sequence.queries);
    rows = std::max(rows, sequence.first_query + sequence.queries + sequence.padding);
    keys = std::max(keys, sequence.first_key + sequence.keys);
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
  return problem.mask.present() || (problem.blocks.present && problem.blocks.keys % kHalfKeys != 0) ||
         std::min(problem.band.before, problem.band.after) < std::max(longest.queries, longest.keys) - 1;
}

}  // namespace

bool Takes(const AttentionProblem& problem) {
  const ViewShapes shapes = ViewShapesOf(problem);
  return (!problem.blocks.present || problem.blocks.queries % kGroupRows == 0) && shapes.query.tokens > 0 &&
         shapes.key.tokens > 0 && CanMapTokens(problem.query, shapes.query) && CanMapTokens(problem.key, shapes.key) &&
         CanMapTokens(problem.value, shapes.value) && CanMapTokens(problem.output, shapes.output);
}

Planner::Planner(const AttentionProblem& problem)
    : problem_(problem),
      layout_(problem, PairedTiling(problem, kShapeGeneral)),
      records_(RecordsFor(problem, layout_.tiling())) {}

size_t Planner::bytes() const {
  return layout_.bytes() + (int64_t{records_.count} * records_.words + 1) * sizeof(int32_t) +
         int64_t{kGroups} * records_.count;
}

void Planner::Run(AttentionArguments attention, std::byte* aligned_workspace, const GpuStream& stream) const {
  layout_.Prepare(attention, aligned_workspace, stream.handle);
  Schedule schedule{records_, nullptr, nullptr};
  schedule.records.data = reinterpret_cast<int32_t*>(aligned_workspace + layout_.bytes());
  schedule.tiles_taken = schedule.records.Record(records_.count);
  schedule.spoilt_tiles = reinterpret_cast<uint8_t*>(schedule.tiles_taken + 1);
  Check(LaunchSchedule(attention, schedule, stream.handle), "launch the reading of the masks");

  const ViewShapes shapes = ViewShapesOf(problem_);
  const Arguments arguments{MapTokens(problem_.query, shapes.query, kTileRows),
                            MapTokens(problem_.key, shapes.key, kHalfKeys),
                            MapTokens(problem_.value, shapes.value, kHalfKeys),
                            MapTokens(problem_.output, shapes.output, kStoreRows),
                            attention,
                            schedule};
  const int blocks = std::min(records_.count, GpuAttribute(cudaDevAttrMultiProcessorCount, stream.gpu));
  Check(LaunchAttention(arguments, blocks, stream.handle), "launch attention");

  // The general kernel keeps a hidden key's NaN out of the results, which would slow every step here.
  if (!MultipliesHiddenValues(problem_)) return;
  attention.wanted_tiles = schedule.spoilt_tiles;
  Check(cuda::LaunchAttention(attention, stream.handle), "launch the tiles that met NaN or infinity");
}

}  // namespace foothill::cuda::sm90
