#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <span>

namespace foothill::cuda {

// Sends whole words as kernel parameters: unlike a copy from pageable memory, that never waits for the stream.
cudaError_t LaunchUpload(std::byte* to, std::span<const std::byte> from, cudaStream_t stream);

}  // namespace foothill::cuda
