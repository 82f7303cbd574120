#include "backend/cuda/elementwise/convert.h"

#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {
namespace {

__global__ void ConvertRuns(const __grid_constant__ Conversion conversion) {
  ForEachRun<8>(1, conversion.count, [&](int64_t /*row*/, int64_t first) {
    const int64_t count = conversion.count - first;
    StoreFloats(LoadFloats(conversion.from, first, conversion.from_type, count), conversion.to, first,
                conversion.to_type, count);
  });
}

}  // namespace

cudaError_t LaunchConversion(const Conversion& conversion, cudaStream_t stream) {
  return Launch(ConvertRuns, GridForRuns<8>(1, conversion.count), stream, conversion);
}

}  // namespace foothill::cuda
