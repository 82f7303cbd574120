#include "backend/cuda/copy/upload.h"

#include <cstring>

#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {
namespace {

struct Upload {
  uint32_t* to;
  int count;
  std::array<uint32_t, 1000> words;  // within 4 KiB of parameters
};

__global__ void StoreUpload(const __grid_constant__ Upload upload) {
  for (int index = Thread(); index < upload.count; index += kRunThreads) upload.to[index] = upload.words[index];
}

}  // namespace

cudaError_t LaunchUpload(std::byte* to, std::span<const std::byte> from, cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  Upload upload{};
  for (size_t first = 0; first < from.size() && status == cudaSuccess; first += sizeof(upload.words)) {
    const size_t bytes = std::min(sizeof(upload.words), from.size() - first);
    upload.to = reinterpret_cast<uint32_t*>(to + first);
    upload.count = static_cast<int>(bytes / sizeof(uint32_t));
    std::memcpy(upload.words.data(), &from[first], bytes);
    status = Launch(StoreUpload, {1, kRunThreads}, stream, upload);
  }
  return status;
}

}  // namespace foothill::cuda
