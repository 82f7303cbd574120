// The kernel in the shapes that take every modifier.
#include "backend/cuda/attention/sm80/tile_attention.cuh"

namespace foothill::cuda {

cudaError_t LaunchFullShape(const AttentionArguments& arguments, cudaStream_t stream) {
  const TileShape& shape = arguments.tiling.shape;
  if (shape == kShapeFull128) return LaunchHalfShape<kShapeFull128>(arguments, stream);
  if (shape == kShape256) return LaunchHalfShape<kShape256>(arguments, stream);
  if (shape == kShapeDecode) return LaunchHalfShape<kShapeDecode>(arguments, stream);
  if (shape == kShapeGeneral) return LaunchHalfShape<kShapeGeneral>(arguments, stream);
  return LaunchVariant<Variant<DType::kFloat32, kShapeFloat>>(arguments, stream);
}

}  // namespace foothill::cuda
