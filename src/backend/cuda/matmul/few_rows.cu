// Products of few rows are bound by reading the weights, so these go straight to registers, in any type.
#include "backend/cuda/matmul/epilogue.cuh"

namespace foothill::cuda {
namespace {

constexpr int kRowsAtATime = 4;
constexpr int kFewRowWarps = 8;
constexpr int kRunsAcross = 4;  // of a block that takes weights along the columns

// Some rows of one batch, by some columns.
struct RowPatch {
  int64_t batch;
  int64_t first_row;  // counted through all batches
  int64_t rows;
  int64_t first_column;
};

constexpr int64_t RowPatchesOf(const FewRows& product, int64_t width) {
  const Lines& output = product.epilogue.output;
  return output.count / product.rows * ((product.rows + kRowsAtATime - 1) / kRowsAtATime) *
         ((output.length + width - 1) / width);
}

// Patches of the same columns follow each other, so that their weights are still in cache.
FOOTHILL_DEVICE RowPatch RowPatchAt(const FewRows& product, int64_t width, int64_t index) {
  const int64_t down = (product.rows + kRowsAtATime - 1) / kRowsAtATime;
  const int64_t across = (product.epilogue.output.length + width - 1) / width;
  const int64_t batch = index / down / across;
  const int64_t row = index % down * kRowsAtATime;
  return {batch, batch * product.rows + row, Least<int64_t>(kRowsAtATime, product.rows - row),
          index / down % across * width};
}

FOOTHILL_DEVICE std::array<int64_t, kRowsAtATime> LeftStarts(const FewRows& product, const RowPatch& patch) {
  std::array<int64_t, kRowsAtATime> starts;
  FOOTHILL_UNROLLED
  for (int row = 0; row < kRowsAtATime; ++row)
    starts[row] = row < patch.rows ? StartOf(product.left, patch.first_row + row) : 0;
  return starts;
}

// Over the lanes whose numbers differ by multiples of `distance`.
FOOTHILL_DEVICE float SumOverLanes(float value, int distance) {
  FOOTHILL_UNROLLED
  for (int step = distance; step < kWarpSize; step *= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

// A warp takes a column of weights that run along the depth.
__global__ void DotColumns(const __grid_constant__ FewRows product) {
  const int64_t depth = product.left.length;
  const int64_t patches = RowPatchesOf(product, 1);
  for (int64_t index = int64_t{Block()} * kFewRowWarps + Warp(); index < patches;
       index += int64_t{gridDim.x} * kFewRowWarps) {
    const RowPatch patch = RowPatchAt(product, 1, index);
    const auto starts = LeftStarts(product, patch);
    const int64_t line = patch.batch * product.epilogue.output.length + patch.first_column;
    const int64_t start = StartOf(product.right.values, line);
    std::array<float, kRowsAtATime> sums{};
    for (int64_t first = Lane() * 8; first < depth; first += kWarpSize * 8) {
      const Floats weights = LoadScaled(product.right, line, start, first);
      FOOTHILL_UNROLLED
      for (int row = 0; row < kRowsAtATime; ++row) {
        if (row >= patch.rows) continue;
        const Floats left = LoadRun(product.left, starts[row], first, depth - first);
        FOOTHILL_UNROLLED
        for (int place = 0; place < 8; ++place) sums[row] += left.elements[place] * weights.elements[place];
      }
    }
    Floats own{};
    FOOTHILL_UNROLLED
    for (int row = 0; row < kRowsAtATime; ++row) {
      const float sum = row < patch.rows ? SumOverLanes(sums[row], 1) : 0;
      if (row == Lane()) own.elements[0] = sum;
    }
    if (Lane() < patch.rows) Finish(product.epilogue, own, patch.first_row + Lane(), patch.first_column, 1);
  }
}

using WarpPatchSums = std::array<std::array<Floats, kRowsAtATime * kRunsAcross>, kFewRowWarps>;

// A block takes a few runs across weights that run along the columns, and its threads share out the depth.
__global__ void AddScaledRows(const __grid_constant__ FewRows product) {
  auto& of_warps = *reinterpret_cast<WarpPatchSums*>(ptx::SharedMemory());
  const int64_t depth = product.left.length;
  const int64_t columns = product.epilogue.output.length;
  const int64_t patches = RowPatchesOf(product, kRunsAcross * 8);
  for (int64_t index = Block(); index < patches; index += gridDim.x) {
    const RowPatch patch = RowPatchAt(product, kRunsAcross * 8, index);
    const auto starts = LeftStarts(product, patch);
    const int64_t column = patch.first_column + Thread() % kRunsAcross * 8;
    std::array<Floats, kRowsAtATime> sums{};
    for (int64_t at = Thread() / kRunsAcross; at < depth && column < columns;
         at += kFewRowWarps * kWarpSize / kRunsAcross) {
      const int64_t line = patch.batch * depth + at;
      const Floats weights = LoadScaled(product.right, line, StartOf(product.right.values, line), column);
      FOOTHILL_UNROLLED
      for (int row = 0; row < kRowsAtATime; ++row) {
        if (row >= patch.rows) continue;
        const float left = LoadFloat(product.left.data, starts[row] + at * product.left.stride, product.left.type);
        FOOTHILL_UNROLLED
        for (int place = 0; place < 8; ++place) sums[row].elements[place] += left * weights.elements[place];
      }
    }
    FOOTHILL_UNROLLED
    for (int row = 0; row < kRowsAtATime; ++row) {
      if (row >= patch.rows) continue;
      FOOTHILL_UNROLLED
      for (float& sum : sums[row].elements) sum = SumOverLanes(sum, kRunsAcross);
      if (Lane() < kRunsAcross) of_warps[Warp()][row * kRunsAcross + Lane()] = sums[row];
    }
    __syncthreads();
    if (Thread() < patch.rows * kRunsAcross && column < columns) {
      Floats total{};
      for (const auto& of_warp : of_warps) {
        FOOTHILL_UNROLLED
        for (int place = 0; place < 8; ++place) total.elements[place] += of_warp[Thread()].elements[place];
      }
      Finish(product.epilogue, total, patch.first_row + Thread() / kRunsAcross, column, columns - column);
    }
    __syncthreads();
  }
}

}  // namespace

cudaError_t LaunchFewRows(const FewRows& product, cudaStream_t stream) {
  constexpr int64_t kMostBlocks = 1 << 20;
  constexpr int kThreads = kFewRowWarps * kWarpSize;
  if (product.right.along_depth) {
    const int64_t blocks = (RowPatchesOf(product, 1) + kFewRowWarps - 1) / kFewRowWarps;
    return Launch(DotColumns, {std::min(blocks, kMostBlocks), kThreads}, stream, product);
  }
  const int64_t blocks = RowPatchesOf(product, kRunsAcross * 8);
  return Launch(AddScaledRows, {std::min(blocks, kMostBlocks), kThreads, sizeof(WarpPatchSums)}, stream, product);
}

}  // namespace foothill::cuda
