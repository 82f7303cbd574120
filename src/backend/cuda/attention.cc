// Cuts an attention problem into tiles, and launches its kernels.
#include <algorithm>
#include <limits>
#include <numbers>

#include "backend/cuda/kernels/attention/arguments.h"
#include "backend/cuda/kernels/elementwise.h"
#include "backend/cuda/operations.h"
#include "core/arithmetic.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

constexpr int64_t kWorkspaceAlignment = 256;

int BlockCount(int64_t count) {
  if (count > std::numeric_limits<int32_t>::max()) {
    Fail(Fault::kUnsupported, "this attention needs {} blocks in one launch, and CUDA takes fewer than 2^31", count);
  }
  return static_cast<int>(count);
}

bool HeadsShareMasks(const AttentionProblem& problem) {
  return (!problem.blocks.present || problem.blocks.kept.head_stride == 0) &&
         (!problem.mask.present() || problem.mask.values.head_stride == 0);
}

Tiling TilingWith(const AttentionProblem& problem, TileShape shape, int tile_heads) {
  Tiling tiling{};
  tiling.shape = shape;
  tiling.tile_heads = tile_heads;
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

// The shape for these sizes, provided that the addresses allow it.
TileShape FastestShape(const AttentionProblem& problem) {
  const int64_t features = std::max(problem.key_size, problem.value_size);
  if (!IsHalf(problem.input_type) || problem.output_type != problem.input_type || features > 128) return kShapeGeneral;
  return features > 64 ? kShape128 : kShape64;
}

Operand OperandOf(const HeadsView& view, DType type, int64_t features) {
  const int64_t multiples = features | view.sequence_stride | view.head_stride | view.token_stride;
  const bool aligned = reinterpret_cast<uintptr_t>(view.data) % (kChunkFeatures * SizeOf(type)) == 0;
  return {view, view.feature_stride == 1 && multiples % kChunkFeatures == 0 && aligned};
}

// What the kernels need besides the problem, and where it lies in the workspace.
class AttentionLayout {
 public:
  AttentionLayout(const AttentionProblem& problem, TileShape shape) : tiling_(ChooseTiling(problem, shape)) {
    DescribeSequences(problem.sequences);
    if (!problem.blocks.present && !problem.mask.present()) return;
    const int64_t reach = std::max<int64_t>(problem.band.before + problem.band.after + tiling_.tile_queries, 0);
    const int64_t steps = std::min(CeilDiv(LongestOf(problem.sequences).keys, shape.keys), reach / shape.keys + 2);
    lists_ = {nullptr, HeadsShareMasks(problem) ? 1 : tiling_.head_groups,
              static_cast<int>(std::max<int64_t>(steps, 1))};
    list_entries_ = int64_t{tiling_.tiles} * lists_.head_groups * (lists_.capacity + 1);
    if (problem.mask.present()) BlockCount(list_entries_);
  }

  size_t bytes() const {
    const size_t used = entries_.size() * sizeof(TiledSequence) + list_entries_ * sizeof(int32_t);
    return used == 0 ? 0 : used + kWorkspaceAlignment;
  }

  // Completes the arguments, and launches what fills the workspace.
  void Prepare(AttentionArguments& arguments, std::byte* workspace, cudaStream_t stream) const {
    arguments.tiling = tiling_;
    arguments.sequences = table_;
    arguments.lists = lists_;
    if (tiling_.tiles == 0 || bytes() == 0) return;
    std::byte* const start = workspace + -reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment;
    const auto table = std::as_bytes(std::span(entries_));
    if (!table.empty()) {
      arguments.sequences.entries = reinterpret_cast<const TiledSequence*>(start);
      Check(LaunchUpload(start, table, stream), "send the sequences' lengths");
    }
    if (list_entries_ > 0) {
      arguments.lists.data = reinterpret_cast<int32_t*>(start + table.size());
      Check(LaunchStepLists(arguments, stream), "launch the reading of the masks");
    }
  }

 private:
  void DescribeSequences(const std::vector<Sequence>& sequences) {
    int first_tile = 0;
    for (const Sequence& sequence : sequences) {
      entries_.push_back({sequence.first_query, sequence.first_key, static_cast<int32_t>(sequence.queries),
                          static_cast<int32_t>(sequence.keys),
                          static_cast<int32_t>(sequence.queries + sequence.padding), first_tile});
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

  Tiling tiling_;
  SequenceTable table_{};
  std::vector<TiledSequence> entries_;
  StepLists lists_{};
  int64_t list_entries_ = 0;
};

}  // namespace

size_t AttentionWorkspace(const AttentionProblem& problem) {
  if (problem.pages.present()) {
    Fail(Fault::kUnsupported, "the CUDA backend has no paged keys and values (blockTable); the CPU backend has");
  }
  return std::max(AttentionLayout(problem, FastestShape(problem)).bytes(),
                  AttentionLayout(problem, kShapeGeneral).bytes());
}

void RunAttention(const AttentionProblem& problem, std::byte* workspace, const GpuStream& stream) {
  AttentionArguments arguments{};
  arguments.input_type = problem.input_type;
  arguments.output_type = problem.output_type;
  arguments.group = BlockCount(problem.heads / problem.kv_heads);
  arguments.key_size = static_cast<int>(problem.key_size);
  arguments.value_size = static_cast<int>(problem.value_size);
  arguments.query = OperandOf(problem.query, problem.input_type, problem.key_size);
  arguments.key = OperandOf(problem.key, problem.input_type, problem.key_size);
  arguments.value = OperandOf(problem.value, problem.input_type, problem.value_size);
  arguments.output = OperandOf(problem.output, problem.output_type, problem.value_size);
  arguments.lse = problem.lse;
  arguments.blocks = problem.blocks;
  arguments.band = problem.band;
  arguments.mask = problem.mask;
  arguments.scale = problem.scale * std::numbers::log2e_v<float>;
  arguments.plain = problem.scale > 0 && problem.row_scales.data == nullptr &&
                    problem.position_bias.distance == PositionBias::Distance::kNone &&
                    problem.quantization.score_scales.data == nullptr;
  arguments.row_scales = problem.row_scales;
  arguments.position_bias = problem.position_bias;
  arguments.quantization = problem.quantization;

  const bool chunked = arguments.query.chunked && arguments.key.chunked && arguments.value.chunked;
  AttentionLayout(problem, chunked ? FastestShape(problem) : kShapeGeneral)
      .Prepare(arguments, workspace, stream.handle);
  if (arguments.tiling.tiles > 0) Check(LaunchAttention(arguments, stream.handle), "launch attention");
}

}  // namespace foothill::cuda
