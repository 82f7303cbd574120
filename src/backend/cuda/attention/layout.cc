#include "backend/cuda/attention/layout.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

bool HeadsShareMasks(const AttentionProblem& problem) {
  const BlockMask& blocks = problem.blocks;
  return (!blocks.present || blocks.kept.head_stride == 0) &&
         (!blocks.patterns.present() || blocks.patterns.ids.head_stride == 0) &&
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
  tiling.tiles = TileCount(problem, tiling);
  return tiling;
}

// The GPU's size plays no part, so the order of the sums is the same on all. The Hopper kernel's paired tiles are never
// split, and nor is int8, whose rounding follows the largest score so far.
Splits ChooseSplits(const AttentionProblem& problem, const Tiling& tiling) {
  constexpr int64_t kWarpsWanted = 4096;  // three or four times what an H100 holds, so that uneven lengths even out
  constexpr int64_t kFewestKeys = 256;    // of a split, to pay for its start and its share of the merging
  if (!IsDecoding(problem) || tiling.tiles == 0 || tiling.paired != 0 || problem.input_type == DType::kInt8) return {};
  const int64_t keys = MostSteps(problem, tiling.tile_queries, tiling.shape.keys) * tiling.shape.keys;
  const int64_t count = std::min(keys / kFewestKeys, kWarpsWanted / (tiling.Blocks() * tiling.shape.warps));
  if (count < 2) return {};
  return {.count = static_cast<int>(count),
          .rows = static_cast<int>(std::min<int64_t>(MostRows(problem), tiling.tile_queries)) * tiling.tile_heads,
          .pitch = Splits::kHeaderFloats + static_cast<int>(RoundUp(problem.value_size, kChunkFeatures))};
}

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

int64_t HeadsThatShareKeys(const AttentionProblem& problem) {
  return HeadsShareMasks(problem) ? problem.heads / problem.kv_heads : 1;
}

bool IsDecoding(const AttentionProblem& problem) {
  const Lengths longest = LongestOf(problem.sequences);
  return longest.queries <= kShapeDecode.rows && longest.keys > 2 * kShapeDecode.keys;
}

// Short sequences fill a tile with the heads of a group, which then share one pass over the keys.
Tiling ChooseTiling(const AttentionProblem& problem, TileShape shape) {
  const int64_t group = HeadsThatShareKeys(problem);
  auto tile_heads = static_cast<int>(std::min<int64_t>(group, shape.rows));
  while (group % tile_heads != 0) --tile_heads;
  const Tiling tiling =
      std::ranges::min({TilingWith(problem, shape, 1), TilingWith(problem, shape, tile_heads)}, {}, &Tiling::Blocks);
  BlockCount(tiling.Blocks());
  return tiling;
}

Tiling PairedTiling(const AttentionProblem& problem, TileShape shape) {
  const Tiling tiling = TilingWith(problem, shape, 1, /*paired=*/true);
  BlockCount(tiling.Blocks());
  return tiling;
}

int64_t MostSteps(const AttentionProblem& problem, int queries, int keys) {
  const int64_t reach = std::max<int64_t>(problem.band.before + problem.band.after + queries, 0);
  return std::min(CeilDiv(LongestOf(problem.sequences).keys, keys), reach / keys + 2);
}

AttentionLayout::AttentionLayout(const AttentionProblem& problem, const Tiling& tiling)
    : tiling_(tiling), sequences_(problem, tiling), splits_(ChooseSplits(problem, tiling)) {
  split_bytes_ = sizeof(float) * tiling.tiles * tiling.head_groups * splits_.rows * splits_.count * splits_.pitch;
  int64_t entries = 0;
  if (problem.blocks.present || problem.mask.present()) {
    const int64_t steps = std::max<int64_t>(MostSteps(problem, tiling.tile_queries, tiling.shape.keys), 1);
    lists_ = {nullptr, HeadsShareMasks(problem) ? 1 : tiling.head_groups, static_cast<int>(steps)};
    entries = int64_t{tiling.tiles} * lists_.head_groups * (lists_.capacity + 1);
    if (problem.mask.present()) BlockCount(entries);
  }
  const size_t before = split_bytes_ + sequences_.bytes();
  list_bytes_ = RoundUp(before + entries * sizeof(int32_t), kAlignment) - before;
}

void AttentionLayout::Prepare(const AttentionProblem& bound, AttentionArguments& arguments,
                              std::byte* aligned_workspace, const GpuStream& stream) const {
  arguments.tiling = tiling_;
  arguments.splits = splits_;
  arguments.splits.data = reinterpret_cast<float*>(aligned_workspace);
  std::byte* const table = aligned_workspace + split_bytes_;
  arguments.sequences = sequences_.Prepare(bound, table, stream);
  arguments.lists = lists_;
  if (lists_.capacity == 0 || tiling_.tiles == 0) return;
  arguments.lists.data = reinterpret_cast<int32_t*>(table + sequences_.bytes());
  if (arguments.mask.present()) {
    Check(LaunchTokenVerdicts(arguments, stream.handle), "launch the reading of the token mask");
  }
}

void RunTiles(const AttentionArguments& arguments, const GpuStream& stream) {
  if (arguments.tiling.tiles == 0) return;
  Check(LaunchStepLists(arguments, stream.handle), "launch the listing of the steps");
  Check((arguments.tiling.shape.full ? LaunchFullShape : LaunchPlainShape)(arguments, stream.handle),
        "launch attention");
  if (arguments.splits.count > 1) Check(LaunchMerge(arguments, stream.handle), "launch the merging of the splits");
}

}  // namespace foothill::cuda
