// The backward pass on Hopper's own instructions. One warp feeds the copy engine, and two warpgroups keep a panel each.
#include "backend/cuda/attention/backward/sm90/loader.cuh"
#include "backend/cuda/attention/backward/sm90/worker.cuh"

namespace foothill::cuda::backward {
namespace {

constexpr int kHopperThreads = (1 + kTilePanels) * kWarpgroupThreads;
constexpr int kLoaderRegisters = 40;
constexpr int kWorkerRegisters = 232;

template <DType kType, int kFeatures, bool kForKeys>
__global__ void __launch_bounds__(kHopperThreads, 1) SumTileGrads(const __grid_constant__ HopperArguments arguments) {
  if (Thread() == 0) {
    auto& memory = HopperMemory<kFeatures, kForKeys>::Get();
    memory.own().Init();
    memory.others().Init();
    ptx::FenceAsyncProxy();
  }
  __syncthreads();
  const int warp = WarpUniform(Warp());
  if (warp < kWarpgroupWarps) {
    ptx::ShrinkRegisters<kLoaderRegisters>();
    if (warp == 0) HopperLoader<kFeatures, kForKeys>(arguments).Run();
  } else {
    ptx::GrowRegisters<kWorkerRegisters>();
    HopperWorker<kType, kFeatures, kForKeys>(arguments, warp - kWarpgroupWarps).Run();
  }
}

template <int kFeatures, bool kForKeys>
cudaError_t LaunchTiles(const HopperArguments& arguments, int blocks, cudaStream_t stream) {
  constexpr int kBytes = sizeof(HopperMemory<kFeatures, kForKeys>);
  static_assert(kBytes <= 227 << 10, "the most that a block gets on sm_90");
  return Launch(arguments.grad.type == DType::kBfloat16 ? SumTileGrads<DType::kBfloat16, kFeatures, kForKeys>
                                                        : SumTileGrads<DType::kFloat16, kFeatures, kForKeys>,
                {blocks, kHopperThreads, kBytes}, stream, arguments);
}

}  // namespace

cudaError_t LaunchHopperPass(const HopperArguments& arguments, bool for_keys, int blocks, cudaStream_t stream) {
  const bool narrow = arguments.grad.sizes[0] <= 64 && arguments.grad.sizes[1] <= 64;
  if (narrow) return (for_keys ? LaunchTiles<64, true> : LaunchTiles<64, false>)(arguments, blocks, stream);
  return (for_keys ? LaunchTiles<128, true> : LaunchTiles<128, false>)(arguments, blocks, stream);
}

}  // namespace foothill::cuda::backward
