// Flash attention on Hopper's own instructions. One warp feeds the copy engine, and two warpgroups of 64 queries each
// take turns on the tensor cores.
#include "backend/cuda/attention/sm90/loader.cuh"
#include "backend/cuda/attention/sm90/worker.cuh"

namespace foothill::cuda::sm90 {
namespace {

constexpr int kBlockThreads = (1 + kGroups) * kWarpgroupThreads;
constexpr int kLoaderRegisters = 40;
constexpr int kWorkerRegisters = 232;
static_assert(kLoaderRegisters + kGroups * kWorkerRegisters <= (1 + kGroups) * (65536 / kBlockThreads / 8 * 8),
              "the workers can take only what the block started with");

template <DType kType, int kFeatures, bool kFull>
__global__ void __launch_bounds__(kBlockThreads, 1) AttendTiles(const __grid_constant__ Arguments arguments) {
  if (Thread() == 0) {
    auto& memory = BlockMemory<kFeatures>::Get();
    memory.queries().Init();
    memory.keys().Init();
    memory.values().Init();
    ptx::FenceAsyncProxy();
  }
  __syncthreads();
  const int warp = WarpUniform(Warp());
  if (warp < kWarpgroupWarps) {
    ptx::ShrinkRegisters<kLoaderRegisters>();
    if (warp == 0) Loader<kFeatures>(arguments).Run();
  } else {
    ptx::GrowRegisters<kWorkerRegisters>();
    Worker<kType, kFeatures, kFull>(arguments, warp - kWarpgroupWarps).Run();
  }
}

template <int kFeatures, bool kFull>
cudaError_t LaunchFeatures(const Arguments& arguments, int blocks, cudaStream_t stream) {
  static_assert(sizeof(BlockMemory<kFeatures>) <= 227 << 10, "the most that a block gets on sm_90");
  const bool bfloat16 = arguments.attention.input_type == DType::kBfloat16;
  return Launch(
      bfloat16 ? AttendTiles<DType::kBfloat16, kFeatures, kFull> : AttendTiles<DType::kFloat16, kFeatures, kFull>,
      {blocks, kBlockThreads, sizeof(BlockMemory<kFeatures>)}, stream, arguments);
}

}  // namespace

cudaError_t LaunchAttention(const Arguments& arguments, bool full, int blocks, cudaStream_t stream) {
  const bool narrow = arguments.attention.key_size <= 64 && arguments.attention.value_size <= 64;
  if (full) return (narrow ? LaunchFeatures<64, true> : LaunchFeatures<128, true>)(arguments, blocks, stream);
  return (narrow ? LaunchFeatures<64, false> : LaunchFeatures<128, false>)(arguments, blocks, stream);
}

}  // namespace foothill::cuda::sm90
