#include "runtime/backends.h"

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda_module.h"
#include "core/module.h"

namespace foothill {
namespace {

Backend& LoadCudaBackend() {
  void* const entry = LoadModule({"libfoothill_cuda.so", "FoothillCudaBackend", "CUDA", "nvcc", Fault::kNoDevice});
  return *reinterpret_cast<decltype(&FoothillCudaBackend)>(entry)();
}

}  // namespace

Backend& GetBackend(BackendKind kind) {
  if (kind == BackendKind::kCpu) return cpu::GetBackend();
  static Backend& cuda = LoadCudaBackend();  // a failure is tried again, and so reported to every caller
  return cuda;
}

}  // namespace foothill
