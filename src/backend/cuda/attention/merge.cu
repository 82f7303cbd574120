// Merges the splits of each row into its output and LSE, in an order that their number alone decides.
#include "backend/cuda/attention/rows.cuh"
#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {
namespace {

constexpr int kMostMergeWarps = 8;
constexpr int kSplitsOfAWarp = 8;

// Half a warp covers 128 features, so a warp takes two splits at a time.
constexpr int kMergeLanes = kWarpSize / 2;
constexpr int kMergeFeatures = kMergeLanes * kChunkFeatures;

constexpr int MergeWarps(int splits) { return std::min((splits - 1) / kSplitsOfAWarp + 1, kMostMergeWarps + 0); }
constexpr int MergeSlices(int value_size) { return (value_size - 1) / kMergeFeatures + 1; }

FOOTHILL_DEVICE RowTotal TotalIn(const float* record) { return *reinterpret_cast<const RowTotal*>(record); }

// For a whole warp.
FOOTHILL_DEVICE RowTotal MergeTotals(const float* records, int pitch, int splits) {
  RowTotal row{-kInfinity, 0};
  for (int split = Lane(); split < splits; split += kWarpSize) {
    row.origin = fmaxf(row.origin, TotalIn(records + split * pitch).origin);
  }
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    row.origin = fmaxf(row.origin, __shfl_xor_sync(kAllLanes, row.origin, distance));
  }
  for (int split = Lane(); split < splits; split += kWarpSize) {
    const RowTotal part = TotalIn(records + split * pitch);
    row.total = fmaf(part.total, ptx::Exp2(part.origin - FiniteOrigin(row.origin)), row.total);
  }
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    row.total += __shfl_xor_sync(kAllLanes, row.total, distance);
  }
  return row;
}

// A block for each slice of each row of each tile.
__global__ void MergeSplits(const __grid_constant__ AttentionArguments arguments) {
  const Splits& splits = arguments.splits;
  const int slices = MergeSlices(arguments.value_size);
  const int place = Block() / slices % splits.rows;
  const int tile_index = Block() / slices / splits.rows;
  const QueryTile tile = LocateTile(arguments, tile_index, arguments.tiling.head_groups);
  const int in_tile = place / arguments.tiling.tile_heads;
  if (in_tile >= tile.written) return;

  const int count = in_tile < tile.queries ? splits.count : 0;
  const float* const records = splits.Record(tile_index, place, 0);
  const RowTotal row = MergeTotals(records, splits.pitch, count);
  const int feature = Block() % slices * kMergeFeatures + Thread() % kMergeLanes * kChunkFeatures;
  const int teams = MergeWarps(splits.count) * kWarpSize / kMergeLanes;
  Floats sums{};
  for (int split = Thread() / kMergeLanes; split < count && feature < arguments.value_size; split += teams) {
    const float* const record = records + split * splits.pitch;
    const float weight = ptx::Exp2(TotalIn(record).origin - FiniteOrigin(row.origin));
    const Floats part = *reinterpret_cast<const Floats*>(record + Splits::kHeaderFloats + feature);
    FOOTHILL_UNROLLED
    for (int index = 0; index < kChunkFeatures; ++index) sums.elements[index] += weight * part.elements[index];
  }
  auto* const shares = reinterpret_cast<Floats*>(ptx::SharedMemory());
  shares[Thread()] = sums;
  __syncthreads();
  if (Thread() >= kMergeLanes || feature >= arguments.value_size) return;

  for (int team = 1; team < teams; ++team) {
    const Floats part = shares[team * kMergeLanes + Thread()];
    FOOTHILL_UNROLLED
    for (int index = 0; index < kChunkFeatures; ++index) sums.elements[index] += part.elements[index];
  }
  const int head = tile.first_head + place % arguments.tiling.tile_heads;
  const int64_t token = tile.sequence.first_query + tile.first_query + in_tile;
  const RowEnd end = EndRow<true>(arguments, head, count > 0, row);
  FOOTHILL_UNROLLED
  for (float& sum : sums.elements) sum = end.empty ? 0 : sum * end.factor;
  const HeadsView& output = arguments.output.view;
  StoreFloats(sums, output.data, output.Offset(tile.sequence_index, head, token) + feature * output.feature_stride,
              arguments.output_type, arguments.value_size - feature, output.feature_stride);
  if (feature == 0) StoreLse(arguments.lse, tile.sequence_index, head, token, end.lse);
}

}  // namespace

cudaError_t LaunchMerge(const AttentionArguments& arguments, cudaStream_t stream) {
  const Tiling& tiling = arguments.tiling;
  const int64_t rows = int64_t{tiling.tiles} * tiling.head_groups * arguments.splits.rows;
  const int threads = MergeWarps(arguments.splits.count) * kWarpSize;
  return Launch(MergeSplits, {rows * MergeSlices(arguments.value_size), threads, threads * int{sizeof(Floats)}}, stream,
                arguments);
}

}  // namespace foothill::cuda
