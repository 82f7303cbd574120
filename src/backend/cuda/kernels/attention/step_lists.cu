// Reduces the masks to lists of steps before attention runs, so that the host never reads a mask.
#include "backend/cuda/kernels/attention/query_tile.cuh"

namespace foothill::cuda {
namespace {

constexpr int kListThreads = 128;

// What a mask does to the scores of one tile and one step, inside the band.
constexpr int kSomeVisible = 1;
constexpr int kSomeChanged = 2;

// A block for each place in each list, where it leaves its verdict.
__global__ void ClassifyTokenMask(const __grid_constant__ AttentionArguments arguments) {
  const StepLists& lists = arguments.lists;
  const TokenMask& mask = arguments.mask;
  const int place = Block() % lists.capacity;
  const QueryTile tile = LocateTile(arguments, Block() / lists.capacity, lists.head_groups);
  if (place >= tile.steps) return;

  const int keys = arguments.tiling.shape.keys;
  const int key = (tile.first_step + place) * keys + Thread() % keys;
  const int64_t column = mask.Offset(tile.sequence_index, tile.first_head, 0, key);
  int visible = 0;
  int changed = 0;
  for (int row = Thread() / keys; row < tile.queries; row += kListThreads / keys) {
    const int query = tile.first_query + row;
    if (!BandOf(arguments.band, tile.sequence, query).Holds(key)) continue;
    const float bias = MaskBias(mask, LoadBits(mask.values.data, column + query * mask.values.token_stride, mask.type));
    if (bias != -kInfinity) visible = kSomeVisible;
    if (bias != 0) changed = kSomeChanged;
  }
  visible = __syncthreads_or(visible) != 0 ? kSomeVisible : 0;
  changed = __syncthreads_or(changed) != 0 ? kSomeChanged : 0;
  if (Thread() == 0) lists.List(tile.list)[1 + place] = visible | changed;
}

FOOTHILL_DEVICE int ClassifyBlocks(const AttentionArguments& arguments, const QueryTile& tile, int step) {
  const BlockMask& blocks = arguments.blocks;
  if (!blocks.present) return kSomeVisible;
  const int keys = arguments.tiling.shape.keys;
  const auto height = static_cast<int>(blocks.queries);
  const auto width = static_cast<int>(blocks.keys);
  const int first_column = Greatest(step * keys, tile.seen_by_any.begin) / width;
  const int last_column = (Least((step + 1) * keys, tile.seen_by_any.end) - 1) / width;
  int verdict = 0;
  for (int row = tile.first_query / height; row <= (tile.first_query + tile.queries - 1) / height; ++row) {
    for (int column = first_column; column <= last_column; ++column) {
      verdict |= IsKept(blocks, tile, row, column) ? kSomeVisible : kSomeChanged;
    }
  }
  return verdict;
}

// A warp for each list. It overwrites the token mask's verdicts, once every lane has read its own.
__global__ void BuildStepLists(const __grid_constant__ AttentionArguments arguments) {
  const StepLists& lists = arguments.lists;
  const int64_t index = int64_t{Block()} * (kListThreads / kWarpSize) + Warp();
  if (index >= arguments.tiling.tiles * lists.head_groups) return;
  const QueryTile tile = LocateTile(arguments, static_cast<int>(index), lists.head_groups);
  int32_t* const list = lists.List(tile.list);

  int count = 0;
  for (int first = 0; first < tile.steps; first += kWarpSize) {
    const int place = first + Lane();
    const int step = tile.first_step + place;
    int by_blocks = 0;
    int by_tokens = kSomeVisible;
    if (place < tile.steps) {
      by_blocks = ClassifyBlocks(arguments, tile, step);
      if (arguments.mask.present()) by_tokens = list[1 + place];
    }
    const bool visited = (by_blocks & by_tokens & kSomeVisible) != 0;
    const unsigned votes = __ballot_sync(kAllLanes, visited ? 1 : 0);
    __syncwarp();
    if (visited) {
      const int masked = ((by_blocks | by_tokens) & kSomeChanged) != 0 ? 1 : 0;
      list[1 + count + __popc(votes & ((1U << Lane()) - 1))] = 2 * step + masked;
    }
    count += __popc(votes);
  }
  if (Lane() == 0) list[0] = count;
}

}  // namespace

cudaError_t LaunchStepLists(const AttentionArguments& arguments, cudaStream_t stream) {
  const int64_t lists = int64_t{arguments.tiling.tiles} * arguments.lists.head_groups;
  if (arguments.mask.present()) {
    const Grid grid{lists * arguments.lists.capacity, kListThreads};
    if (const cudaError_t status = Launch(ClassifyTokenMask, grid, stream, arguments); status != cudaSuccess) {
      return status;
    }
  }
  constexpr int kWarps = kListThreads / kWarpSize;
  return Launch(BuildStepLists, {(lists + kWarps - 1) / kWarps, kListThreads}, stream, arguments);
}

}  // namespace foothill::cuda
