// The kernel in its plain shapes.
#include "backend/cuda/attention/sm80/tile_attention.cuh"

namespace foothill::cuda {

cudaError_t LaunchPlainShape(const AttentionArguments& arguments, cudaStream_t stream) {
  return arguments.tiling.shape == kShape64 ? LaunchHalfShape<kShape64>(arguments, stream)
                                            : LaunchHalfShape<kShape128>(arguments, stream);
}

}  // namespace foothill::cuda
