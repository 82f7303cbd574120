#include "backend/cuda/attention/layout.h"

#include <algorithm>
#include <limits>

#include "backend/cuda/copy/upload.h"
#include "backend/cuda/gpu_stream.h"
#include "core/arithmetic.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

bool HeadsShareMasks(const AttentionProblem& problem) {
  return (!problem.blocks.present || problem.blocks.kept.head_stride == 0) &&
         (!problem.mask.present() || problem.mask.values.head_stride == 0);
}

Tiling TilingWith(const AttentionProblem& problem, TileShape shape, int tile_heads, bool paired = false) {
  Tiling tiling{};
  tiling.shape = shape;
  tiling.tile_heads = tile_heads;
  tiling.paired = paired ? 1 : 0;
  tiling.tile_queries = shape.rows / tile_heads;
  // Below this height, blocks of the mask would leave too many of a tile's rows idle, so tiles span several.
  const bool keeps_to_blocks = problem.blocks.present && 4 * problem.blocks.queries >= tiling.tile_queries;
  tiling.run_queries = keeps_to_blocks ? static_cast<int>(problem.blocks.queries) : tiling.tile_queries;
  tiling.tiles_per_run = static_cast<int>(CeilDiv(tiling.run_queries, tiling.tile_queries));
  tiling.head_groups = BlockCount(problem.heads / tile_heads);
  tiling.value_slices = static_cast<int>(CeilDiv(problem.value_size, shape.features));
  int64_t tiles = 0;
  for (const Sequence& sequence : problem.sequences)
    tiles += tiling.TilesFor(BlockCount(sequence.queries + sequence.padding));
  tiling.tiles = BlockCount(tiles);
  return tiling;
}

int64_t BlocksOf(const Tiling& tiling) { return int64_t{tiling.tiles} * tiling.head_groups * tiling.value_slices; }

}  // namespace

int BlockCount(int64_t count) {
  if (count > std::numeric_limits<int32_t>::max()) {
    Fail(Fault::kUnsupported, "this attention needs {} blocks in one launch, and CUDA takes fewer than 2^31", count);
  }
  return static_cast<int>(count);
}

Operand OperandOf(const HeadsView& view, DType type, int64_t features) {
  const int64_t multiples = features | view.sequence_stride | view.head_stride | view.token_stride;
  const bool aligned = reinterpret_cast<uintptr_t>(view.data) % (kChunkFeatures * SizeOf(type)) == 0;
  return {view, view.feature_stride == 1 && multiples % kChunkFeatures == 0 && aligned};
}

// Short sequences fill a tile with the heads of a group, which then share one pass over the keys.
Tiling ChooseTiling(const AttentionProblem& problem, TileShape shape) {
  const int64_t group = problem.heads / problem.kv_heads;
  int tile_heads = HeadsShareMasks(problem) ? static_cast<int>(std::min<int64_t>(group, shape.rows)) : 1;
  while (group % tile_heads != 0) --tile_heads;
  const Tiling tiling =
      std::ranges::min({TilingWith(problem, shape, 1), TilingWith(problem, shape, tile_heads)}, {}, BlocksOf);
  BlockCount(BlocksOf(tiling));
  return tiling;
}

Tiling PairedTiling(const AttentionProblem& problem, TileShape shape) {
  const Tiling tiling = TilingWith(problem, shape, 1, /*paired=*/true);
  BlockCount(BlocksOf(tiling));
  return tiling;
}

int64_t MostSteps(const AttentionProblem& problem, int queries, int keys) {
  const int64_t reach = std::max<int64_t>(problem.band.before + problem.band.after + queries, 0);
  return std::min(CeilDiv(LongestOf(problem.sequences).keys, keys), reach / keys + 2);
}

AttentionLayout::AttentionLayout(const AttentionProblem& problem, const Tiling& tiling) : tiling_(tiling) {
  DescribeSequences(problem.sequences);
  if (!problem.blocks.present && !problem.mask.present()) return;
  const int64_t steps = MostSteps(problem, tiling.tile_queries, tiling.shape.keys);
  lists_ = {nullptr, HeadsShareMasks(problem) ? 1 : tiling.head_groups, static_cast<int>(std::max<int64_t>(steps, 1))};
  list_entries_ = int64_t{tiling.tiles} * lists_.head_groups * (lists_.capacity + 1);
  if (problem.mask.present()) BlockCount(list_entries_);
}

size_t AttentionLayout::bytes() const {
  return RoundUp(entries_.size() * sizeof(TiledSequence) + list_entries_ * sizeof(int32_t), kAlignment);
}

void AttentionLayout::Prepare(AttentionArguments& arguments, std::byte* aligned_workspace, cudaStream_t stream) const {
  arguments.tiling = tiling_;
  arguments.sequences = table_;
  arguments.lists = lists_;
  const auto table = std::as_bytes(std::span(entries_));
  if (!table.empty()) {
    arguments.sequences.entries = reinterpret_cast<const TiledSequence*>(aligned_workspace);
    Check(LaunchUpload(aligned_workspace, table, stream), "send the sequences' lengths");
  }
  if (list_entries_ > 0) arguments.lists.data = reinterpret_cast<int32_t*>(aligned_workspace + table.size());
  if (arguments.mask.present()) Check(LaunchTokenVerdicts(arguments, stream), "launch the reading of the token mask");
}

void AttentionLayout::DescribeSequences(const std::vector<Sequence>& sequences) {
  int first_tile = 0;
  for (const Sequence& sequence : sequences) {
    entries_.push_back({sequence.first_query, sequence.first_key, static_cast<int32_t>(sequence.queries),
                        static_cast<int32_t>(sequence.keys), static_cast<int32_t>(sequence.queries + sequence.padding),
                        first_tile});
    first_tile += tiling_.TilesFor(entries_.back().written);
  }
  table_.count = static_cast<int>(entries_.size());
  if (entries_.empty()) return;
  TiledSequence& each = table_.each;
  each = entries_[entries_.size() > 1 ? 1 : 0];
  each.first_tile = tiling_.TilesFor(each.written);
  const bool alike = std::ranges::all_of(entries_, [&](const TiledSequence& entry) {
    const int64_t index = &entry - entries_.data();
    return entry.queries == each.queries && entry.keys == each.keys && entry.written == each.written &&
           entry.first_query == index * each.first_query && entry.first_key == index * each.first_key;
  });
  if (alike) entries_.clear();
}

}  // namespace foothill::cuda
