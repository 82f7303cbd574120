// Reduces the masks to lists of steps before attention runs, so that the host never reads a mask.
#include "backend/cuda/attention/verdicts.cuh"

namespace foothill::cuda {
namespace {

constexpr int kListThreads = 128;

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
  const bool one_row = mask.values.token_stride == 0;  // as a padding mask has
  for (int row = Thread() / keys; row < (one_row ? 1 : tile.queries); row += kListThreads / keys) {
    const int query = tile.first_query + row;
    if (!(one_row ? tile.seen_by_any : BandOf(arguments.band, tile.sequence, query)).Holds(key)) continue;
    const float bias = MaskBias(mask, LoadBits(mask.values.data, column + query * mask.values.token_stride, mask.type));
    if (bias != -kInfinity) visible = kSomeVisible;
    if (bias != 0) changed = kSomeChanged;
  }
  visible = __syncthreads_or(visible) != 0 ? kSomeVisible : 0;
  changed = __syncthreads_or(changed) != 0 ? kSomeChanged : 0;
  if (Thread() == 0) lists.List(tile.list)[1 + place] = visible | changed;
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
    const int keys = arguments.tiling.shape.keys;
    const int verdict = place < tile.steps ? Classify(arguments, tile, {step * keys, (step + 1) * keys}) : 0;
    const bool visited = verdict != 0;
    const unsigned votes = __ballot_sync(kAllLanes, visited ? 1 : 0);
    __syncwarp();
    if (visited) {
      const int masked = (verdict & kSomeChanged) != 0 ? 1 : 0;
      list[1 + count + __popc(votes & ((1U << Lane()) - 1))] = 2 * step + masked;
    }
    count += __popc(votes);
  }
  if (Lane() == 0) list[0] = count;
}

}  // namespace

cudaError_t LaunchTokenVerdicts(const AttentionArguments& arguments, cudaStream_t stream) {
  const int64_t lists = int64_t{arguments.tiling.tiles} * arguments.lists.head_groups;
  return Launch(ClassifyTokenMask, {lists * arguments.lists.capacity, kListThreads}, stream, arguments);
}

cudaError_t LaunchStepLists(const AttentionArguments& arguments, cudaStream_t stream) {
  if (arguments.lists.data == nullptr) return cudaSuccess;
  const int64_t lists = int64_t{arguments.tiling.tiles} * arguments.lists.head_groups;
  constexpr int kWarps = kListThreads / kWarpSize;
  return Launch(BuildStepLists, {(lists + kWarps - 1) / kWarps, kListThreads}, stream, arguments);
}

}  // namespace foothill::cuda
