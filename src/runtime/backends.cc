#include "runtime/backends.h"

#include <dlfcn.h>
#include <unistd.h>

#include <string>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda_module.h"
#include "core/error.h"

namespace foothill {
namespace {

Backend& LoadCudaBackend() {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(&LoadCudaBackend), &library);
  std::string path = library.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, "libfoothill_cuda.so");
  if (access(path.c_str(), F_OK) != 0) {
    Fail(Fault::kNoDevice, "the CUDA module {} is missing: it is built only where nvcc is found", Quoted(path));
  }
  void* const module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = module != nullptr ? dlsym(module, "FoothillCudaBackend") : nullptr;
  if (entry == nullptr) Fail(Fault::kNoDevice, "the CUDA module cannot be loaded: {}", dlerror());
  return *reinterpret_cast<decltype(&FoothillCudaBackend)>(entry)();
}

}  // namespace

Backend& GetBackend(BackendKind kind) {
  if (kind == BackendKind::kCpu) return cpu::GetBackend();
  static Backend& cuda = LoadCudaBackend();  // a failure is tried again, and so reported to every caller
  return cuda;
}

}  // namespace foothill
